"""Reads requirements files, and the output of `pip freeze` and `pip list`."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stackbuild.findings import BadInput, error, note
from stackbuild.importing.environment import Environment, Package, not_carried, pinned
from stackbuild.importing.origins import EDITABLE, clue_in_address, from_address
from stackbuild.project.declared import is_public
from stackbuild.project.requirement_lines import (
    ADDRESS,
    INDEX_OPTIONS,
    LINK_OPTIONS,
    NEEDLESS_OPTIONS,
    entries_of,
    requirement_in,
    split_options,
)
from stackbuild.project.text import MAX_ENTRIES, Texts, past_limit
from stackbuild.stack.pip_entries import SOURCE_SUFFIXES
from stackbuild.stack.values import package_name

# A row of `pip list` may end with a build number, or with an editable project's directory.
_ROW = re.compile(r"([A-Za-z0-9][\w.-]*)\s+(\d[\w.!+-]*)(?:\s+\d\w*)?(?:\s+(\S.*))?", re.ASCII)
# Some indexes keep a token in the path, where it is a long word or follows /t/.
_PLAIN_INDEX = re.compile(
    r"https?://[\w.-]+(:\d+)?(/(?!t/|[\w-]*\d[\w-]{14})[\w.+-]{1,30})*/?", re.ASCII
)
_HEADING = re.compile(r"(?i)package\s+version\b.*|-{3,}[-\s]*")
_PIP_NOISE = re.compile(
    r"(?i)\[notice\]|warning:|deprecation:|you should consider|using python |```"
    r"|.{0,200}\bpip3? (freeze|list)\b"
)
_COMPILED_FOR = re.compile(
    r"(?im)^#.{0,80}(?:pip-compile with python|--python-version)[ =](3\.\d+)"
)


class RequirementsReader:
    """Adds requirements to an environment, following the -r and -c options."""

    def __init__(self, environment: Environment, texts: Texts) -> None:
        self._environment = environment
        self._texts = texts
        self._seen: set[tuple[str, bool]] = set()
        self._entries = 0
        # How many lines were neither a requirement nor an option.
        self.unreadable = 0

    def read(self, text: str, name: str, directory: Path, *, constrains: bool = False) -> None:
        """Add every entry of a file. With `constrains`, the entries are constraints."""
        if match := _COMPILED_FOR.search(text[:2000]):
            self._environment.python = self._environment.python or match[1]
        packages, first = self._environment.packages, len(self._environment.packages)
        for number, line, comments in entries_of(_as_lines(text)):
            self.add(line, f"{name}:{number}", directory, constrains=constrains, via=_via(comments))
        # What is there for a file or for the project itself was asked for directly.
        listed = {package.name for package in packages}
        packages[first:] = [
            replace(one, is_requested=not listed.issuperset(one.via)) if one.via else one
            for one in packages[first:]
        ]

    def add(
        self,
        line: str,
        where: str,
        directory: Path,
        *,
        constrains: bool = False,
        via: tuple[str, ...] = (),
    ) -> None:
        """Add one requirement or option. Paths in it are relative to `directory`."""
        environment = self._environment
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise past_limit(f"more than {MAX_ENTRIES:,} entries", where)
        if _HEADING.fullmatch(line.strip()):
            environment.is_complete = True
            return
        line, options = split_options(line, where)
        for option, value in options:
            self._option(option, value, where, directory, constrains)
        if not line:
            return
        if package := self._package(line, where, directory):
            self._keep(replace(package, via=via), directory, constrains)
        elif not _PIP_NOISE.match(line):
            self.unreadable += 1
            # The line is not quoted, since it could contain a secret.
            fix = "write it as name==version, with a version that pip accepts, and import again"
            why = "it is not a requirement"
            environment.findings.append(not_carried("a line", why, fix, where))

    def _keep(self, package: Package, directory: Path, constrains: bool) -> None:
        environment = self._environment
        if package.archive == os.path.abspath(directory):
            environment.project = directory
        else:
            (environment.constraints if constrains else environment.packages).append(package)

    def _option(
        self, option: str, value: str, where: str, directory: Path, constrains: bool
    ) -> None:
        if option in ("-r", "--requirement", "-c", "--constraint"):
            self._include(value, where, directory, constrains or option in ("-c", "--constraint"))
        elif option in ("-e", "--editable"):
            package = self._package(value, where, directory) or Package("", where=where)
            problem = None if package.archive else package.problem or EDITABLE
            self._keep(replace(package, problem=problem), directory, constrains)
        elif option in (*INDEX_OPTIONS, *LINK_OPTIONS):
            self._index(option, value, where)
        elif option not in NEEDLESS_OPTIONS:
            message = f"the option {option[:40]} is left out: a stack has no such key"
            self._environment.findings.append(note("not-carried", message, "", where))

    def _include(self, value: str, where: str, directory: Path, constrains: bool) -> None:
        if "://" in value:
            what, fix = "an included file", "download it, and include the local file"
            self._environment.findings.append(not_carried(what, "it is a URL", fix, where))
            return
        path = directory / value.replace("\\", "/")
        if not os.path.isfile(path):
            fix = "correct the path, which is relative to the file that includes it"
            raise BadInput(error("unreadable", f"{path} is not a file", fix, where))
        if (key := (os.path.realpath(path), constrains)) not in self._seen:
            self._seen.add(key)
            self.read(self._texts.of_file(path), str(path), path.parent, constrains=constrains)

    def _index(self, option: str, address: str, where: str) -> None:
        environment = self._environment
        if clue := clue_in_address(address.strip().partition("?")[0]):
            environment.clues.append(clue)
        elif option in LINK_OPTIONS:
            message = f"the option {option} is left out: a stack takes packages only from indexes"
            fix = "if a package is only on that page, add its wheel's URL to packages.pip"
            environment.findings.append(note("not-carried", message, fix, where))
        elif not is_public(address) and address not in environment.indexes.values():
            name, is_plain = (
                f"extra-{len(environment.indexes) + 1}",
                _PLAIN_INDEX.fullmatch(address),
            )
            environment.indexes[name] = address if is_plain else None
            environment.has_private_index = True
            if not is_plain:
                what, why = f"the address of the index {name}", "it may contain a secret"
                fix = f"set STACKBUILD_INDEXES={name}=URL"
                environment.findings.append(not_carried(what, why, fix, where))

    def _package(self, line: str, where: str, directory: Path) -> Package | None:
        is_file = line.endswith((".whl", *SOURCE_SUFFIXES)) and "@" not in line
        if is_file or ADDRESS.match(line):
            address, _, marker = line.partition("; ")
            if "://" not in address:
                address = address.partition("[")[0]
            egg = re.search(r"[#&]egg=([A-Za-z0-9][\w.-]*)", address, re.ASCII)
            package = Package(package_name(egg[1]) if egg else "", where=where)
            if marker and (marked := requirement_in(f"a; {marker}")):
                package = replace(package, marker=str(marked.marker))
            return from_address(package, address.strip(), self._environment, directory)
        if row := _ROW.fullmatch(line):
            package = Package(package_name(row[1]), pinned(row[2]), where)
            if row[3] and ADDRESS.match(row[3]) and not row[3].endswith("-packages"):
                return from_address(package, row[3], self._environment, directory)
            return package
        if not (requirement := requirement_in(line)):
            return None
        name, extras = package_name(requirement.name), sorted(map(package_name, requirement.extras))
        marker = str(requirement.marker or "")
        package = Package(name, str(requirement.specifier), where, tuple(extras), marker)
        if requirement.url:
            return from_address(package, requirement.url, self._environment, directory)
        return package


def _as_lines(text: str) -> str:
    """Convert the output of `pip list --format=json` to a table. Other text is unchanged."""
    if re.match(r"\s*\[\s*\{", text):
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            rows = (f"{row['name']} {row['version']}" for row in json.loads(text))
            return "\n".join(["Package Version", *rows])
    return text


def _via(comments: list[str]) -> tuple[str, ...]:
    """Return what a `# via` comment of pip-compile or uv names: files, or other packages."""
    if not comments or not re.match(r"\s*via\b", comments[0]):
        return ()
    texts = (
        text.strip() for line in comments for text in re.sub(r"^\s*via\b", "", line).split(",")
    )
    # A constraints file asks for nothing.
    return tuple(package_name(text) for text in texts if text and not text.startswith("-c "))
