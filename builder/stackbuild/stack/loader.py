"""Loads a stack file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from stackbuild.stack.discovery import find_stack
from stackbuild.stack.inheritance import read_with_ancestors
from stackbuild.stack.model import Stack
from stackbuild.stack.validation import validate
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
    def folder(self) -> Path:
        """What the stack's relative paths start from."""
        return self.path.parent

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")

    def where(self, *path: str | int) -> str:
        return self.document.where(*path)

    def own_place(self, *paths: KeyPath) -> str:
        return self.document.own_place(*paths)


def load_stack(reference: str | Path, known_frameworks: dict[str, str] | None = None) -> StackFile:
    """Raises `BadInput`, with every problem that the file has.

    `known_frameworks` maps the accepted spellings of frameworks to their names.
    """
    path = find_stack(reference)
    document, ancestors = read_with_ancestors(path)
    if isinstance(document.data, dict):
        document.data.setdefault("name", name_from_path(path))
    return StackFile(validate(Stack, document, known_frameworks), path, document, tuple(ancestors))


def name_from_path(path: Path) -> str:
    """The file's name, as far as it can be an image's name."""
    name = re.sub(r"[^a-z0-9]{2,}|[^a-z0-9._]", "-", path.stem.lower()[:120])
    return name.strip("._-") or "stack"
