"""Reads the requirements files that a stack or a project names."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import unquote

from stackbuild.findings import BadInput, error, note, warning
from stackbuild.project import requirement_lines as lines
from stackbuild.project.declared import Declared, Line, cuda_in_address
from stackbuild.project.metadata import has_project
from stackbuild.project.text import MAX_ENTRIES, Texts, past_limit
from stackbuild.stack.git_url import is_git_url
from stackbuild.stack.pip_entries import SOURCE_SUFFIXES
from stackbuild.stack.values import package_name

_LOCAL = re.compile(
    r"(?:[\w.-]+ *@ *(?=file:))?(?:file:(?://)?)?([^\[#]*)(?:#[^\[]*)?(?:\[(.*)\])?"
)


class RequirementsFiles:
    """Adds the entries of requirements files to `declared`, following their -r and -c options."""

    def __init__(self, declared: Declared, texts: Texts) -> None:
        self._declared = declared
        self._texts = texts
        self._seen: set[tuple[str, bool]] = set()

    def read(self, path: Path, where: str, *, constrains: bool = False) -> None:
        """Add every entry of a file, which is named at `where`."""
        if not os.path.isfile(path):
            fix = "correct the path, which is relative to the file that names it"
            raise BadInput(error("missing-file", f"{path} is not a file", fix, where))
        if (key := (os.path.realpath(path), constrains)) in self._seen:
            return
        self._seen.add(key)
        declared = self._declared
        declared.files.append(path)
        entries = list(lines.entries_of(self._texts.of_file(path)))
        if not entries and not constrains:
            message, fix = f"{os.path.normpath(path)} lists nothing", "check that it is complete"
            declared.findings.append(warning("empty-file", message, fix, where))
        for number, entry, _ in entries:
            place = f"{os.path.normpath(path)}:{number}"
            if len(declared.requirements) + len(declared.constraints) > MAX_ENTRIES:
                raise past_limit(f"more than {MAX_ENTRIES:,} entries", place)
            requirement, options = lines.split_options(entry, place)
            if requirement:
                self._add(requirement, place, path.parent, constrains)
            for option, value in options:
                self._option(option, value, place, path.parent, constrains)

    def _option(
        self, option: str, value: str, where: str, directory: Path, constrains: bool
    ) -> None:
        declared = self._declared
        if option in ("-r", "--requirement", "-c", "--constraint"):
            if "://" in value:
                fix = "download it, and include the local file"
                raise BadInput(error("invalid-value", "the included file is a URL", fix, where))
            constrains = constrains or option in ("-c", "--constraint")
            self.read(directory / value.replace("\\", "/"), where, constrains=constrains)
        elif option in ("-e", "--editable"):
            self._add(value, where, directory, constrains)
        elif option in lines.INDEX_OPTIONS:
            # As in pip, ${NAME} stands for an environment variable, which often holds a token.
            url = re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), value)
            declared.add_index(None, url, where)
        elif option in lines.LINK_OPTIONS and (cuda := cuda_in_address(value)):
            declared.cuda = declared.cuda or cuda
        elif option in lines.LINK_OPTIONS:
            message = f"the option {option} is not followed"
            fix = "if a package is only on that page, add its wheel's URL to packages.pip"
            declared.findings.append(warning("not-followed", message, fix, where))
        elif option not in lines.NEEDLESS_OPTIONS:
            message = f"the option {option[:40]} is not followed"
            declared.findings.append(note("not-followed", message, where=where))

    def _add(self, text: str, where: str, directory: Path, constrains: bool) -> None:
        declared = self._declared
        is_path = lines.ADDRESS.match(text) or text.endswith((".whl", *SOURCE_SUFFIXES))
        if re.search(r"(^|@ *)file:", text) or (is_path and "://" not in text):
            self._add_local(text, where, directory)
            return
        if is_path and not is_git_url(text) and (named := _name_in_url(text)):
            text = f"{named} @ {text.partition('#')[0]}"
        elif requirement := lines.requirement_in(text):
            text = str(requirement)
        (declared.constraints if constrains else declared.requirements).append(Line(text, where))

    def _add_local(self, text: str, where: str, directory: Path) -> None:
        match = _LOCAL.fullmatch(text.replace("\\", "/"))
        written = unquote(match[1]).strip() if match else text
        # pip starts from the working directory, which is usually a parent of requirements/.
        starts = (directory.resolve(), directory.resolve().parent)
        paths = [Path(os.path.normpath(start / written)) for start in starts]
        path = next((one for one in paths if one.is_file() or has_project(one)), None)
        if path is None:
            message = "it is not the path of a wheel, a source archive or a Python project"
            fix = "correct it; if it is a git submodule, run `git submodule update --init`"
            raise BadInput(error("missing-file", message, fix, where))
        extras = tuple(map(package_name, re.findall(r"[\w.-]+", (match and match[2]) or "")))
        if path in starts:
            self._declared.own_project = path, extras
            return
        self._declared.requirements.append(Line(str(path), where))
        if extras:
            fix = f"add NAME[{','.join(extras)}] to packages.pip, with the package's name"
            message = "the extras of a path are not followed"
            self._declared.findings.append(warning("not-followed", message, fix, where))


def _name_in_url(url: str) -> str | None:
    """Return the package name in `#egg=`, or at the start of the URL's file name."""
    match = re.search(r"[#&]egg=([\w.-]+)", url) or re.search(r"/([A-Za-z][\w.-]*?)-\d[^/]*$", url)
    return match[1] if match else None
