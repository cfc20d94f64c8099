"""Matches the `exclude` patterns of an entry of `files`."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Sequence

from stackbuild.project.ignore_files import spec_of

# A repository's config can hold credentials, and caches differ from run to run.
_ALWAYS_EXCLUDED = (".git", "__pycache__")


class Exclusions:
    """Patterns in the syntax of .gitignore, which remember whether they have matched.

    A pattern also matches as a shell pattern of a name or of a whole path, in which `*` crosses
    directories. Release 0.3 read it that way.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        # git does not understand a leading "./", but people write it for the top directory.
        lines = {pattern: re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns}
        self._spec = spec_of(lines[pattern] for pattern in patterns)
        self._shell_patterns = [pattern.rstrip("/") for pattern in patterns]
        self._unused = {text: spec_of([line.removeprefix("!")]) for text, line in lines.items()}

    @property
    def unused(self) -> list[str]:
        """The patterns that have matched no path so far."""
        return list(self._unused)

    def verdict(self, relative: str, is_directory: bool) -> bool | None:
        """Return True to leave a path out, False if a `!` pattern keeps it, and else None."""
        path = f"{relative}/" if is_directory else relative
        self._unused = {
            pattern: spec
            for pattern, spec in self._unused.items()
            if not spec.match_file(path) and not _matches_in_shell(relative, pattern.rstrip("/"))
        }
        if posixpath.basename(relative) in _ALWAYS_EXCLUDED:
            return True
        verdict = self._spec.check_file(path).include
        if verdict is None and any(_matches_in_shell(relative, p) for p in self._shell_patterns):
            return True
        return verdict


def _matches_in_shell(relative: str, pattern: str) -> bool:
    name = posixpath.basename(relative)
    return fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(relative, pattern)
