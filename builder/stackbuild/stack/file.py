"""A stack together with the file that it was read from."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from stackbuild.stack.model import Stack
from stackbuild.stack.yaml_reader import Document, KeyPath


@dataclass(frozen=True)
class StackFile:
    """A stack, and where it came from."""

    stack: Stack
    path: Path
    document: Document
    # The files that it extends, nearest first.
    ancestors: tuple[Path, ...] = ()

    @property
    def directory(self) -> Path:
        """What the stack's relative paths start from."""
        return self.path.parent

    @property
    def folder(self) -> Path:
        """Another name for `directory`."""
        return self.directory

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")

    def where(self, *path: str | int) -> str:
        return self.document.where(*path)

    def own_place(self, *paths: KeyPath) -> str:
        return self.document.own_place(*paths)


def name_from_path(path: Path) -> str:
    """The file's name, as far as it can be an image's name."""
    name = re.sub(r"[^a-z0-9]{2,}|[^a-z0-9._]", "-", path.stem.lower()[:120])
    return name.strip("._-") or "stack"
