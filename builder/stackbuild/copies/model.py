"""Defines what one entry of a stack's `files` or `models` puts into the image."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stackbuild.fileio import file_chunks
from stackbuild.findings import BadInput, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import Kind

# Downloads a locked file, and returns its path in the cache.
Fetch = Callable[[LockedFile], Path]


@dataclass(frozen=True)
class Item:
    """One file, directory or symlink to copy."""

    # The path relative to the copied directory. It is empty for the copied path itself.
    relative: str
    # A local path, a file to download, or the content itself.
    source: Path | LockedFile | bytes
    kind: Kind
    mode: int
    size: int = 0
    # A file's sha256, or a link's target.
    content: str = ""
    # Set for a link whose target is outside the copied directory.
    leads_outside: bool = False


@dataclass(frozen=True)
class Copy:
    """One entry of the stack's `files` or `models`, with all of its items or those of one layer."""

    target: str
    name: str
    items: tuple[Item, ...]
    is_directory: bool
    # The entry's place in the stack file.
    where: str

    def path_of(self, item: Item) -> str:
        """Return the item's absolute path in the image, before any link there is followed."""
        return posixpath.join(self.target, item.relative) if item.relative else self.target

    def identity(self) -> object:
        """Return what the copy contributes to the layer's cache key, as JSON data."""
        items = [(item.relative, item.kind.name, item.mode, item.content) for item in self.items]
        return [self.target, "" if self.is_directory else self.name, items]


def content_of(item: Item, fetch: Fetch) -> Iterator[bytes]:
    """Yield a file's content. Raises `BadInput` at the end if it changed since it was scanned."""
    if isinstance(item.source, bytes):
        yield item.source
    elif isinstance(item.source, LockedFile):
        yield from file_chunks(fetch(item.source))
    else:
        digest = hashlib.sha256()
        for chunk in file_chunks(item.source):
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != item.content:
            message = f"{item.source} changed during the build"
            raise BadInput(error("file-changed", message, "build again, or add it to `exclude`"))
