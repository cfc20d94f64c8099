"""A stack together with the file that it was read from."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from stackbuild.findings import Finding
from stackbuild.stack.model import Stack
from stackbuild.stack.yaml_reader import Document, KeyPath


@dataclass(frozen=True)
class StackFile:
    """A stack together with the file that it was read from."""

    stack: Stack
    path: Path
    document: Document
    # The files that the stack extends, starting with its parent.
    ancestors: tuple[Path, ...] = ()
    # The requirements files and project files whose entries are part of `stack`.
    included: tuple[Path, ...] = ()
    # What those files say that the stack does not follow.
    findings: tuple[Finding, ...] = ()
    # Whether it is one combination of a `matrix`. No file then has its `path`.
    is_variant: bool = False
    # Whether the included files pin a +cpu build. `stack` may have that pin without its suffix.
    pins_cpu_build: bool = False

    @property
    def directory(self) -> Path:
        """The directory that the stack's relative paths start from."""
        return self.path.parent

    @property
    def folder(self) -> Path:
        """Another name for `directory`."""
        return self.directory

    @property
    def lock_path(self) -> Path:
        """The path of the lock file next to the stack file. It may not exist."""
        return self.path.with_suffix(".lock")

    def where(self, *path: str | int) -> str:
        """Return the `file:line` of the value at this key path."""
        return self.document.where(*path)

    def own_place(self, *paths: KeyPath) -> str:
        """Return the `file:line` of the first of `paths` that is not inherited."""
        return self.document.own_place(*paths)


def name_from_path(path: Path) -> str:
    """Derive a valid image name from the name of a stack file."""
    name = re.sub(r"[^a-z0-9]{2,}|[^a-z0-9._]", "-", path.stem.lower()[:120])
    return name.strip("._-") or "stack"
