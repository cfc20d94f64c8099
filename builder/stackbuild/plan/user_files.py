"""The stack's own `files`: what they are, and their entries in a layer."""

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
    # Below the copied directory; empty for the file or directory itself.
    relative: str
    source: Path
    kind: Kind
    mode: int
    size: int = 0
    # A file's sha256, or a link's target.
    content: str = ""


@dataclass(frozen=True)
class Copy:
    target: str
    name: str
    items: tuple[Item, ...]

    @property
    def is_directory(self) -> bool:
        return self.items[0].kind is Kind.DIRECTORY

    def identity(self) -> object:
        items = [(item.relative, item.kind.name, item.mode, item.content) for item in self.items]
        return [self.target, "" if self.is_directory else self.name, items]


def survey(copy: FileCopy, directory: Path, where: str) -> Copy:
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
            yield Item(relative, path, Kind.FILE, mode, status.st_size, sha256_of_file(path))
        else:
            fix = "remove it, or name it under `exclude`"
            raise BadInput(error("invalid-value", f"an image cannot hold {path}", fix, where))

    is_named = source.is_dir() or not copy.target.endswith("/")
    target = posixpath.normpath(copy.target) if is_named else copy.target + source.name
    return Copy(target, source.name, tuple(walk(source, "")))


def windows_scripts(copies: Sequence[Copy]) -> Iterator[Finding]:
    for item in (item for copy in copies for item in copy.items):
        if item.kind is Kind.FILE and item.mode & 0o111:
            with item.source.open("rb") as stream:
                line = stream.readline(256)
            if line.startswith(b"#!") and line.endswith(b"\r\n"):
                message = "the script has Windows line ends, so Linux cannot find its interpreter"
                yield warning("crlf-script", message, "save it with LF", f"{item.source}:1")


def copied_entries(copies: Sequence[Copy], below: Tree, owner: Owner) -> Iterator[Entry]:
    """Links and directories of the layers `below` stay as they are: /bin stays a link, /tmp sticky."""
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
            yield Entry(path, Kind.FILE, item.mode, owner, item.size, unchanged_chunks(item))
        elif not below.is_directory(path):
            yield Entry(path, Kind.DIRECTORY, item.mode, owner)


def unchanged_chunks(item: Item) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for chunk in file_chunks(item.source):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != item.content:
        message = f"{item.source} changed during the build"
        raise BadInput(error("file-changed", message, "build again, or name it under `exclude`"))
