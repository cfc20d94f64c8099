"""Reads requirements files, and the output of `pip freeze` and `pip list`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from stackbuild.findings import BadInput, error, note
from stackbuild.importing.environment import Environment, Package, not_carried, pinned
from stackbuild.importing.origins import EDITABLE, clue_in_address, from_address
from stackbuild.importing.text import MAX_ENTRIES, MAX_ENTRY_LENGTH, Texts, past_limit
from stackbuild.stack.values import SOURCE_SUFFIXES, package_name

_OPTION = re.compile(r"(--[A-Za-z-]+|-[A-Za-z])[\s=]*(.*)")
_ADDRESS = re.compile(r"[\w+]+://|(?i:file:|git[+@])|[./~]|[A-Za-z]:[\\/]|[\w.-]+[/\\]")
# A row of `pip list` may end with a build number, or with an editable project's directory.
_ROW = re.compile(r"([A-Za-z0-9][\w.-]*)\s+(\d[\w.!+-]*)(?:\s+\d\w*)?(?:\s+(\S.*))?", re.ASCII)
_HEADING = re.compile(r"(?i)package\s+version\b.*|-{3,}[-\s]*")
_PIP_NOISE = re.compile(
    r"(?i)\[notice\]|warning:|deprecation:|you should consider|using python |```"
    r"|.{0,200}\bpip3? (freeze|list)\b"
)
_COMPILED_FOR = re.compile(
    r"(?im)^#.{0,80}(?:pip-compile with python|--python-version)[ =](3\.\d+)"
)
_INDEXES = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")


class RequirementsReader:
    """Adds requirements to an environment, following the -r and -c options."""

    def __init__(self, environment: Environment, texts: Texts) -> None:
        self._environment = environment
        self._texts = texts
        self._seen: set[tuple[str, bool]] = set()
        self._entries = 0

    def read(self, text: str, name: str, directory: Path, *, constrains: bool = False) -> None:
        """Add every entry of a file. With `constrains`, the entries are constraints."""
        if match := _COMPILED_FOR.search(text[:2000]):
            self._environment.python = self._environment.python or match[1]
        for number, line, comments in _entries(_as_lines(text)):
            where = f"{name}:{number}"
            self.add(
                line, where, directory, constrains=constrains, is_requested=_is_requested(comments)
            )

    def add(
        self,
        line: str,
        where: str,
        directory: Path,
        *,
        constrains: bool = False,
        is_requested: bool | None = None,
    ) -> None:
        """Add one requirement or option. Paths in it are relative to `directory`."""
        environment = self._environment
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise past_limit(f"more than {MAX_ENTRIES:,} entries", where)
        # What follows a requirement, such as its hashes, is an option for pip.
        line, *more = re.split(r"\s(?=--[A-Za-z])", line.strip())
        if max(map(len, (line, *more))) > MAX_ENTRY_LENGTH:
            raise past_limit(f"an entry of more than {MAX_ENTRY_LENGTH:,} characters", where)
        for trailing in filter(None, map(_OPTION.fullmatch, more)):
            if trailing[1].lower() in _INDEXES:
                self._index(trailing[2], where)
        if _HEADING.fullmatch(line):
            environment.is_complete = True
        elif option := _OPTION.fullmatch(line.strip()):
            self._option(option[1].lower(), option[2].strip("\"'"), where, directory, constrains)
        elif package := self._package(line.strip(), where, directory):
            held = environment.constraints if constrains else environment.packages
            held.append(replace(package, is_requested=is_requested))
        elif not _PIP_NOISE.match(line):
            # The line is not quoted, since it could contain a secret.
            fix = "write it as name==version, with a version that pip accepts, and import again"
            why = "it is not a requirement"
            environment.findings.append(not_carried("a line", why, fix, where))

    def _option(
        self, option: str, value: str, where: str, directory: Path, constrains: bool
    ) -> None:
        if option in ("-r", "--requirement", "-c", "--constraint"):
            self._include(value, where, directory, constrains or option in ("-c", "--constraint"))
        elif option in ("-e", "--editable"):
            package = self._package(value, where, directory) or Package("", where=where)
            self._environment.packages.append(replace(package, problem=package.problem or EDITABLE))
        elif option in _INDEXES:
            self._index(value, where)
        elif option not in ("--hash", "--require-hashes", "--trusted-host", "--prefer-binary"):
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

    def _index(self, address: str, where: str) -> None:
        if clue := clue_in_address(address.strip().partition("?")[0]):
            self._environment.clues.append(clue)
            return
        # Some indexes keep a token in the path, so no part of the URL is quoted.
        message = "this index is left out: a stack file does not list indexes"
        fix = "if a package is only on that index, add its wheel to packages.pip"
        self._environment.findings.append(note("not-carried", message, fix, where))

    def _package(self, line: str, where: str, directory: Path) -> Package | None:
        is_file = line.endswith((".whl", *SOURCE_SUFFIXES)) and "@" not in line
        if is_file or _ADDRESS.match(line):
            address, _, marker = line.partition("; ")
            egg = re.search(r"[#&]egg=([A-Za-z0-9][\w.-]*)", address, re.ASCII)
            package = Package(package_name(egg[1]) if egg else "", where=where)
            if marker and (marked := requirement_in(f"a; {marker}")):
                package = replace(package, marker=str(marked.marker))
            return from_address(package, address.strip(), self._environment, directory)
        if row := _ROW.fullmatch(line):
            package = Package(package_name(row[1]), pinned(row[2]), where)
            if row[3] and _ADDRESS.match(row[3]) and not row[3].endswith("-packages"):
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


def requirement_in(text: str) -> Requirement | None:
    """Parse a requirement in any letter case. Return None if it is invalid or too long."""
    if len(text) > MAX_ENTRY_LENGTH:
        return None
    if "://" not in text:
        # Letter case matters only in the values of these two markers.
        text = re.sub(r"(platform_system\W+)linux", r"\1Linux", text.lower())
        text = re.sub(r"(python_implementation\W+)cpython", r"\1CPython", text)
    with suppress(ValueError, RecursionError):
        return Requirement(text)
    return None


def _as_lines(text: str) -> str:
    """Convert the output of `pip list --format=json` to a table. Other text is unchanged."""
    if re.match(r"\s*\[\s*\{", text):
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            rows = (f"{row['name']} {row['version']}" for row in json.loads(text))
            return "\n".join(["Package Version", *rows])
    return text


def _entries(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each entry's line number, its text with continuations joined, and its comments."""
    first, continues = 0, False
    parts: list[str] = []
    comments: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line:
            continues = False
            continue
        code, *comment = re.split(r"(?:^|\s)#", line, maxsplit=1)
        if code.strip():
            if parts and not continues:
                yield first, "".join(parts), comments
                parts, comments = [], []
            first = first if parts else number
            parts.append(code.rstrip().removesuffix("\\"))
        continues = code.rstrip().endswith("\\")
        if parts:
            comments += comment
    if parts:
        yield first, "".join(parts), comments


def _is_requested(comments: list[str]) -> bool | None:
    """Return whether a package was requested directly, or None if its comments do not say.

    pip-compile and uv write a `# via` comment that names either a file or other packages.
    """
    if not comments or not re.match(r"\s*via\b", comments[0]):
        return None
    return any(re.search(r"(^|\s)-r |\(\S{1,200}\.(toml|py|cfg)\)", line) for line in comments)
