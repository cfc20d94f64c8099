"""Computes the file tree that a series of layers produces, without keeping file content."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, replace

from stackbuild.oci.entries import OPAQUE_WHITEOUT, WHITEOUT, Entry, Kind, Owner
from stackbuild.oci.rootfs import resolve


@dataclass(frozen=True, slots=True)
class Node:
    """The metadata of one path. `sha256` is empty except for a file in a tree with hashing."""

    kind: Kind
    mode: int
    owner: Owner
    size: int
    link: str
    sha256: str


class Tree:
    """The nodes of a file system, by path. A hard link is listed as the file that it links to."""

    def __init__(self, *, hashing: bool = False) -> None:
        self.nodes: dict[str, Node] = {}
        self._hashing = hashing

    def apply(self, entries: Iterable[Entry]) -> Tree:
        """Apply one layer, including its whiteouts, and return this tree."""
        added: dict[str, Node] = {}
        gone: set[str] = set()
        emptied: set[str] = set()
        for entry in entries:
            directory, name = posixpath.split(entry.path)
            if name == OPAQUE_WHITEOUT:
                emptied.add(directory)
            elif name.startswith(WHITEOUT):
                gone.add(posixpath.join(directory, name.removeprefix(WHITEOUT)))
            else:
                original = added.get(entry.link) if entry.kind is Kind.HARDLINK else None
                added[entry.path] = original or self._node(entry)
                lower = self.nodes.get(entry.path)
                if lower and lower.kind is Kind.DIRECTORY and entry.kind is not Kind.DIRECTORY:
                    gone.add(entry.path)
        if below := tuple(f"{path}/".lstrip("/") for path in gone | emptied):
            self.nodes = {
                path: node
                for path, node in self.nodes.items()
                if path not in gone and not path.startswith(below)
            }
        self.nodes.update(added)
        return self

    def is_directory(self, path: str) -> bool:
        return not path or (path in self.nodes and self.nodes[path].kind is Kind.DIRECTORY)

    def resolve(self, path: str) -> str:
        """Follow the links in `path` within this tree."""

        def read_link(candidate: str) -> str | None:
            node = self.nodes.get(candidate)
            return node.link if node and node.kind is Kind.SYMLINK else None

        return resolve(path, read_link)

    def _node(self, entry: Entry) -> Node:
        node = Node(entry.kind, entry.mode, entry.owner, entry.size, entry.link, "")
        if not self._hashing or entry.kind is not Kind.FILE:
            return node
        digest = hashlib.sha256()
        for chunk in entry.chunks():
            digest.update(chunk)
        return replace(node, sha256=digest.hexdigest())


def differences(first: Tree, second: Tree) -> dict[str, str]:
    """Map each absolute path that differs between the trees to a description of how."""
    found = {}
    for path in sorted(first.nodes.keys() | second.nodes.keys()):
        one, other = first.nodes.get(path), second.nodes.get(path)
        if one is None or other is None:
            found[f"/{path}"] = f"only in the {'first' if one else 'second'}"
        elif one != other:
            aspects = {
                "type": one.kind is not other.kind,
                "content": (one.size, one.sha256, one.link)
                != (other.size, other.sha256, other.link),
                "mode": one.mode != other.mode,
                "owner": one.owner != other.owner,
            }
            found[f"/{path}"] = ", ".join(name for name, differs in aspects.items() if differs)
    return found
