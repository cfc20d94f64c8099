"""An image's files, put together from the facts of its layers. No path reaches this host."""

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

_FOLDER = Node("folder")
# No system takes a longer path, so nothing could be loaded from one.
_MAX_PATH = 4096


class ImageFiles(Files):
    def __init__(self, layers: Iterable[LayerIndex]) -> None:
        super().__init__()
        self._nodes: dict[str, Node] = {"/": _FOLDER}
        self._children: dict[str, set[str]] = {"/": set()}
        # By a file's identity, which is its index here.
        self._facts: list[tuple[LayerIndex, dict[str, Any]]] = []
        self._binaries: dict[str, Binary] = {}
        for layer in layers:
            self._apply(layer)
        self._forget_folders()

    def node(self, real: str) -> Node | None:
        return self._nodes.get(real)

    def names(self, real: str) -> list[str]:
        return sorted(self._children.get(real, ()))

    def binary(self, real: str) -> Binary:
        if real not in self._binaries:
            facts = self._about(real)[1]
            if "is_not_dynamic" in facts:
                raise NotDynamic
            if "problem" in facts:
                raise BadBinary(facts["problem"])
            if "binary" not in facts:
                raise NotElf(self._nodes[real].size)
            self._binaries[real] = Binary(**facts["binary"])
        return self._binaries[real]

    def _read_symbols(self, real: str) -> Symbols:
        self.binary(real)
        layer, facts = self._about(real)
        return Symbols.from_bytes(layer.part(facts["symbols"]))

    def content(self, real: str) -> bytes:
        layer, facts = self._about(real)
        return layer.part(facts["content"]) if "content" in facts else b""

    def is_loader(self, real: str) -> bool:
        return "is_loader" in self._about(real)[1]

    def _about(self, real: str) -> tuple[LayerIndex, dict[str, Any]]:
        identity = self._nodes[real].identity
        if not isinstance(identity, int):
            raise BadBinary("it is a folder")
        return self._facts[identity]

    def _apply(self, layer: LayerIndex) -> None:
        rows = [(*posixpath.split(f"/{row[0]}"), *row[1:]) for row in layer.rows]
        rows = [row for row in rows if len(row[0]) < _MAX_PATH]
        # A whiteout hides only what is below its layer, wherever in the layer it stands.
        for folder, name, *_ in rows:
            if name.startswith(WHITEOUT) and (parent := self.real(folder)):
                is_opaque = name == OPAQUE_WHITEOUT
                for hidden in self.names(parent) if is_opaque else [name.removeprefix(WHITEOUT)]:
                    self._remove(parent, hidden)
        for folder, name, kind, size, link, facts in rows:
            node: Node | None = _FOLDER
            if kind == Kind.FILE.name:
                node = Node("file", size, identity=len(self._facts))
                self._facts.append((layer, facts))
            elif kind == Kind.SYMLINK.name:
                node = Node("link", target=link[:_MAX_PATH])
            elif kind == Kind.HARDLINK.name:
                node = self.at(f"/{link}")
            if node and not name.startswith(WHITEOUT):
                self._place(self._made_folder(folder), name, node)

    def _made_folder(self, folder: str) -> str:
        """A layer may leave out a parent, or name it by a link of a lower layer."""
        if folder in self._children:
            return folder
        real = "/"
        for part in folder.split("/")[1:]:
            path = posixpath.join(real, part)
            if not self.is_folder(path):
                self._place(real, part, _FOLDER)
            real = self.real(path) or path
        return real

    def _place(self, folder: str, name: str, node: Node) -> None:
        path = posixpath.join(folder, name)
        if node.kind == "folder" and path in self._children:
            return
        self._remove(folder, name)
        self._nodes[path] = node
        self._children[folder].add(name)
        if node.kind == "folder":
            self._children[path] = set()
        if node.kind != "file":
            self._forget_folders()

    def _remove(self, folder: str, name: str) -> None:
        if name not in self._children.get(folder, ()):
            return
        self._children[folder].remove(name)
        pending = [posixpath.join(folder, name)]
        while pending:
            del self._nodes[path := pending.pop()]
            pending += [f"{path}/{child}" for child in self._children.pop(path, ())]
        self._forget_folders()

    def _forget_folders(self) -> None:
        self._folders = {"/": "/"}
