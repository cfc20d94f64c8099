"""The files of a project's source, whether they are in a directory or in an archive."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

MAX_TEXT_BYTES = 4 << 20


class SourceTree(Protocol):
    """Gives read access to files by their paths below the project's directory."""

    def text(self, name: str) -> str | None:
        """Return a file's text, or None if there is no such file."""

    def glob(self, pattern: str) -> Iterable[str]:
        """Return the paths that match, in order. A `*` does not match a slash."""


class DirectoryTree:
    """A `SourceTree` on this host."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def text(self, name: str) -> str | None:
        if not os.path.isfile(self._directory / name):
            return None
        with (self._directory / name).open("rb") as stream:
            return stream.read(MAX_TEXT_BYTES).decode("utf-8-sig", errors="replace")

    def glob(self, pattern: str) -> Iterable[str]:
        paths = self._directory.glob(pattern)
        return sorted(path.relative_to(self._directory).as_posix() for path in paths)
