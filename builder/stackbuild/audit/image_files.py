"""An image's file system, assembled from the indexes of its layers.

No path in it is ever looked up on this host.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from typing import Any

from stackbuild.audit.elf import Binary
from stackbuild.audit.files import Files, Node
from stackbuild.audit.layer_index import LayerIndex
from stackbuild.audit.symbols import Symbols
from stackbuild.audit.window import BadBinary, NotDynamic, NotElf
from stackbuild.oci.entries import OPAQUE_WHITEOUT, WHITEOUT, Kind

_DIRECTORY = Node("directory")
# No system accepts a longer path, so nothing could be loaded from one.
_MAX_PATH = 4096


class ImageFiles(Files):
    """The files that result from applying `layers` in order."""

    def __init__(self, layers: Iterable[LayerIndex]) -> None:
        super().__init__()
        self._nodes: dict[str, Node] = {"/": _DIRECTORY}
        self._children: dict[str, set[str]] = {"/": set()}
        # Each file's layer and details. A file's `identity` is its position in this list.
        self._details: list[tuple[LayerIndex, dict[str, Any]]] = []
        self._binaries: dict[str, Binary] = {}
        for layer in layers:
            self._apply(layer)
        self._forget_directories()

    def node(self, real: str) -> Node | None:
        return self._nodes.get(real)

    def names(self, real: str) -> list[str]:
        return sorted(self._children.get(real, ()))

    def binary(self, real: str) -> Binary:
        if real not in self._binaries:
            details = self._details_of(real)[1]
            if "is_not_dynamic" in details:
                raise NotDynamic
            if "problem" in details:
                raise BadBinary(details["problem"])
            if "binary" not in details:
                raise NotElf(self._nodes[real].size)
            self._binaries[real] = Binary(**details["binary"])
        return self._binaries[real]

    def _read_symbols(self, real: str) -> Symbols:
        self.binary(real)
        layer, details = self._details_of(real)
        return Symbols.from_bytes(layer.part(details["symbols"]))

    def content(self, real: str) -> bytes:
        layer, details = self._details_of(real)
        return layer.part(details["content"]) if "content" in details else b""

    def is_loader(self, real: str) -> bool:
        return "is_loader" in self._details_of(real)[1]

    def _details_of(self, real: str) -> tuple[LayerIndex, dict[str, Any]]:
        identity = self._nodes[real].identity
        if not isinstance(identity, int):
            raise BadBinary("it is a directory")
        return self._details[identity]

    def _apply(self, layer: LayerIndex) -> None:
        rows = [(*posixpath.split(f"/{row[0]}"), *row[1:]) for row in layer.rows]
        rows = [row for row in rows if len(row[0]) < _MAX_PATH]
        # Whiteouts come first: they hide only files of lower layers, whatever their position.
        for directory, name, *_ in rows:
            if name.startswith(WHITEOUT) and (parent := self.real(directory)):
                is_opaque = name == OPAQUE_WHITEOUT
                for hidden in self.names(parent) if is_opaque else [name.removeprefix(WHITEOUT)]:
                    self._remove(parent, hidden)
        for directory, name, kind, size, link, details in rows:
            node: Node | None = _DIRECTORY
            if kind == Kind.FILE.name:
                node = Node("file", size, identity=len(self._details))
                self._details.append((layer, details))
            elif kind == Kind.SYMLINK.name:
                node = Node("link", target=link[:_MAX_PATH])
            elif kind == Kind.HARDLINK.name:
                node = self.at(f"/{link}")
            if node and not name.startswith(WHITEOUT):
                self._place(self._ensure_directory(directory), name, node)

    def _ensure_directory(self, directory: str) -> str:
        """Create `directory` and its parents if they are missing, and return its real path.

        A layer may omit a parent, or refer to it through a link in a lower layer.
        """
        if directory in self._children:
            return directory
        real = "/"
        for part in directory.split("/")[1:]:
            path = posixpath.join(real, part)
            if not self.is_directory(path):
                self._place(real, part, _DIRECTORY)
            real = self.real(path) or path
        return real

    def _place(self, directory: str, name: str, node: Node) -> None:
        path = posixpath.join(directory, name)
        if node.kind == "directory" and path in self._children:
            return
        self._remove(directory, name)
        self._nodes[path] = node
        self._children[directory].add(name)
        if node.kind == "directory":
            self._children[path] = set()
        if node.kind != "file":
            self._forget_directories()

    def _remove(self, directory: str, name: str) -> None:
        if name not in self._children.get(directory, ()):
            return
        self._children[directory].remove(name)
        pending = [posixpath.join(directory, name)]
        while pending:
            del self._nodes[path := pending.pop()]
            pending += [f"{path}/{child}" for child in self._children.pop(path, ())]
        self._forget_directories()

    def _forget_directories(self) -> None:
        self._directories = {"/": "/"}
