"""Reads .gitignore and .dockerignore files, each with the rules of its own tool."""

from __future__ import annotations

import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from stackbuild.project.checkout import tracked_paths
from stackbuild.project.text import Texts

GITIGNORE = ".gitignore"
DOCKERIGNORE = ".dockerignore"

# Tells whether to leave out a path, given relative to a directory, and whether it is a directory.
IsIgnored = Callable[[str, bool], bool]


def spec_of(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Compile patterns in the syntax of .gitignore. As in git, an invalid one matches nothing."""
    valid = []
    for pattern in patterns:
        with suppress(ValueError, re.error):
            GitIgnoreSpec.from_lines([pattern])
            valid.append(pattern)
    return GitIgnoreSpec.from_lines(valid)


def ignored_by(file: Path, directory: Path) -> IsIgnored:
    """Return what the ignore file `file` leaves out of `directory`.

    The patterns start at the file's own directory if `directory` is in it, and else at `directory`.
    """
    root, copied = Path(os.path.abspath(file.parent)), Path(os.path.abspath(directory))
    root = root if copied.is_relative_to(root) else copied
    is_dockers = file.name.lower().endswith((DOCKERIGNORE, ".containerignore"))
    is_ignored = _DockerRules(file) if is_dockers else _GitRules(file, root)
    start = PurePosixPath(copied.relative_to(root))
    return lambda relative, is_directory: is_ignored(str(start / relative), is_directory)


def _lines(file: Path) -> list[str]:
    return Texts().of_file(file).split("\n") if file.is_file() else []


class _GitRules:
    """A .gitignore also has those in the directories below it, and spares what git tracks."""

    def __init__(self, file: Path, root: Path) -> None:
        self._root = root
        self._is_gits_own = file.name == GITIGNORE
        self._tracked = tracked_paths(root) if self._is_gits_own else frozenset()
        self._specs = {".": spec_of(_lines(file))}

    def __call__(self, relative: str, is_directory: bool) -> bool:
        if relative in self._tracked:
            return False
        path = PurePosixPath(relative)
        # The nearest file that has a matching pattern decides.
        for parent in path.parents:
            below = f"{path.relative_to(parent)}{'/' if is_directory else ''}"
            if (verdict := self._spec_in(str(parent)).check_file(below).include) is not None:
                return verdict
        return False

    def _spec_in(self, directory: str) -> GitIgnoreSpec:
        if directory not in self._specs:
            lines = _lines(self._root / directory / GITIGNORE) if self._is_gits_own else []
            self._specs[directory] = spec_of(lines)
        return self._specs[directory]


class _DockerRules:
    """Every pattern starts at the top, and an exception can reach into an ignored directory."""

    def __init__(self, file: Path) -> None:
        self._rules: list[tuple[bool, str, GitIgnoreSpec]] = []
        for line in map(str.strip, _lines(file)):
            if line and not line.startswith("#"):
                pattern = posixpath.normpath(line.removeprefix("!").strip()).lstrip("/")
                pattern = re.sub(r"\*\*(?=[^/])", "**/*", pattern)
                self._rules.append((not line.startswith("!"), pattern, spec_of([f"/{pattern}"])))

    def __call__(self, relative: str, is_directory: bool) -> bool:
        for ignores, pattern, spec in reversed(self._rules):
            if spec.match_file(relative):
                return ignores
            if is_directory and not ignores and _may_match_below(pattern, relative):
                return False
        return False


def _may_match_below(pattern: str, directory: str) -> bool:
    parts, names = pattern.split("/"), directory.split("/")
    for part, name in zip(parts, names, strict=False):
        if part == "**":
            return True
        if not fnmatch.fnmatchcase(name, part):
            return False
    return len(parts) > len(names)
