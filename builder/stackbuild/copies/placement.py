"""Turns copies into the entries of a layer, and keeps the directories of the layers below."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from stackbuild.copies.model import Copy, Fetch, Item, content_of
from stackbuild.findings import BadInput, error
from stackbuild.oci.entries import Entry, Kind, Owner, symlink_entry
from stackbuild.oci.tree import Tree


def reconciled(copies: Sequence[Copy]) -> list[Copy]:
    """Move each single file whose target is a directory of another copy into that directory.

    Raises `BadInput` if any other file has the path of a directory.
    """
    directories: set[str] = set()
    for copy in copies:
        directories.update(map(str, PurePosixPath(copy.target).parents))
        if copy.is_directory:
            directories.add(copy.target)
            directories.update(copy.path_of(i) for i in copy.items if i.kind is Kind.DIRECTORY)
    moved = [
        replace(copy, target=posixpath.join(copy.target, copy.name))
        if not copy.is_directory and copy.target in directories
        else copy
        for copy in copies
    ]
    for copy in moved:
        for item in copy.items:
            if item.kind is not Kind.DIRECTORY and copy.path_of(item) in directories:
                raise _replaces_directory(copy, copy.path_of(item))
    return moved


def copied_entries(
    copies: Sequence[Copy], below: Tree, owner: Owner, fetch: Fetch
) -> Iterator[Entry]:
    """Yield the layer entries for `copies`.

    Symlinks and directories in the layers `below` are kept: /bin stays a symlink, and /tmp stays
    sticky. Raises `BadInput` if a file would replace one of those directories.
    """
    placed: dict[str, Item] = {}
    for copy in copies:
        for item in copy.items:
            path = place_in(below, copy, item)
            if item.kind is not Kind.DIRECTORY and below.is_directory(path):
                raise _replaces_directory(copy, f"/{path}")
            placed[path] = item
    for path, item in sorted(placed.items()):
        if item.kind is Kind.SYMLINK:
            yield symlink_entry(path, item.content, owner)
        elif item.kind is Kind.FILE:
            content = content_of(item, fetch)
            yield Entry(path, Kind.FILE, item.mode, owner, size=item.size, content=content)
        elif not below.is_directory(path):
            yield Entry(path, Kind.DIRECTORY, item.mode, owner)


def place_in(tree: Tree, copy: Copy, item: Item) -> str:
    """Return the path that `item` gets in `tree`, without a leading slash."""
    path = copy.path_of(item)
    resolved = tree.resolve(path)
    if item.kind is Kind.DIRECTORY:
        return resolved
    if not item.relative and tree.is_directory(resolved):
        return posixpath.join(resolved, copy.name)
    directory, name = posixpath.split(path)
    return posixpath.join(tree.resolve(directory), name)


def _replaces_directory(copy: Copy, path: str) -> BadInput:
    message = f"a file or link would replace the directory {path} in the image"
    fix = "give it another `to`, or add it to `exclude`"
    return BadInput(error("replaces-directory", message, fix, copy.where))
