"""Scans the stack's `files`, and turns them into the entries of a layer."""

from __future__ import annotations

import fnmatch
import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from stackbuild.fileio import file_chunks, sha256_of_file
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.oci.entries import WHITEOUT, Entry, Kind, Owner, plain_mode, symlink_entry
from stackbuild.oci.tree import Tree
from stackbuild.stack.model import FileCopy

# A repository's config can hold credentials, and caches differ from run to run.
ALWAYS_EXCLUDED = (".git", "__pycache__")


@dataclass(frozen=True)
class Item:
    """One file, directory or symlink to copy."""

    # The path relative to the copied directory. It is empty for the copied path itself.
    relative: str
    source: Path
    kind: Kind
    mode: int
    size: int = 0
    # A file's sha256, or a link's target.
    content: str = ""


@dataclass(frozen=True)
class Copy:
    """One entry of the stack's `files`, with everything that it copies."""

    target: str
    name: str
    items: tuple[Item, ...]

    @property
    def is_directory(self) -> bool:
        return self.items[0].kind is Kind.DIRECTORY

    def identity(self) -> object:
        """Return what the copy contributes to the layer's cache key, as JSON data."""
        items = [(item.relative, item.kind.name, item.mode, item.content) for item in self.items]
        return [self.target, "" if self.is_directory else self.name, items]


def scan_copy(copy: FileCopy, directory: Path, where: str) -> Copy:
    """List and hash the files that `copy` selects. `where` is its place in the stack file."""
    source = directory / copy.source
    patterns = (*ALWAYS_EXCLUDED, *(pattern.rstrip("/") for pattern in copy.exclude))

    def walk(path: Path, relative: str) -> Iterator[Item]:
        if relative and path.is_symlink():
            yield Item(relative, path, Kind.SYMLINK, 0o777, content=os.readlink(path))
        elif path.is_dir():
            yield Item(relative, path, Kind.DIRECTORY, 0o755)
            for name in sorted(os.listdir(path)):
                below = posixpath.join(relative, name)
                if not any(
                    fnmatch.fnmatchcase(text, p) for text in (name, below) for p in patterns
                ):
                    yield from walk(path / name, below)
        elif path.is_file() and not path.name.startswith(WHITEOUT):
            status = path.stat()
            mode = int(copy.mode, 8) if copy.mode else plain_mode(status.st_mode)
            sha256 = sha256_of_file(path)
            yield Item(relative, path, Kind.FILE, mode, size=status.st_size, content=sha256)
        else:
            fix = "remove it, or add it to `exclude`"
            raise BadInput(error("invalid-value", f"an image cannot contain {path}", fix, where))

    is_named = source.is_dir() or not copy.target.endswith("/")
    target = posixpath.normpath(copy.target) if is_named else copy.target + source.name
    return Copy(target, source.name, tuple(walk(source, "")))


def windows_scripts(copies: Sequence[Copy]) -> Iterator[Finding]:
    """Warn about executable scripts whose `#!` line ends with CRLF."""
    for item in (item for copy in copies for item in copy.items):
        if item.kind is Kind.FILE and item.mode & 0o111:
            with item.source.open("rb") as stream:
                line = stream.readline(256)
            if line.startswith(b"#!") and line.endswith(b"\r\n"):
                message = (
                    "the script has Windows line endings, so Linux cannot find its interpreter"
                )
                fix = "save it with LF line endings"
                yield warning("crlf-script", message, fix, f"{item.source}:1")


def copied_entries(copies: Sequence[Copy], below: Tree, owner: Owner) -> Iterator[Entry]:
    """Yield the layer entries for `copies`.

    Symlinks and directories in the layers `below` are kept: /bin stays a symlink, and /tmp stays
    sticky.
    """
    placed: dict[str, Item] = {}
    for copy in copies:
        for item in copy.items:
            path = posixpath.join(copy.target, item.relative).rstrip("/")
            resolved = below.resolve(path)
            if item.kind is Kind.DIRECTORY:
                placed[resolved] = item
            elif not item.relative and below.is_directory(resolved):
                placed[posixpath.join(resolved, copy.name)] = item
            else:
                directory, name = posixpath.split(path)
                placed[posixpath.join(below.resolve(directory), name)] = item
    for path, item in sorted(placed.items()):
        if item.kind is Kind.SYMLINK:
            yield symlink_entry(path, item.content, owner)
        elif item.kind is Kind.FILE:
            content = unchanged_chunks(item)
            yield Entry(path, Kind.FILE, item.mode, owner, size=item.size, content=content)
        elif not below.is_directory(path):
            yield Entry(path, Kind.DIRECTORY, item.mode, owner)


def unchanged_chunks(item: Item) -> Iterator[bytes]:
    """Yield a file's content. Raise `BadInput` at the end if it changed since it was scanned."""
    digest = hashlib.sha256()
    for chunk in file_chunks(item.source):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != item.content:
        message = f"{item.source} changed during the build"
        raise BadInput(error("file-changed", message, "build again, or add it to `exclude`"))
