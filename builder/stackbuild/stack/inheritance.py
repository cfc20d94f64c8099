"""`extends`: lays a stack's document over its parent's, keeping the place of every value."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stackbuild import resources
from stackbuild.findings import BadInput, error
from stackbuild.stack.discovery import SUFFIXES, is_shipped, known_stacks, unknown_stack
from stackbuild.stack.values import is_local, project_of
from stackbuild.stack.yaml_reader import Document, KeyPath, read_document

MAX_ANCESTORS = 10

_APPENDED = {("packages", "pip"), ("packages", "conda"), ("packages", "apt")}
_APPENDED |= {("source_builds", "pip"), ("source_builds", "apt")}
_APPENDED_AT_TOP = {("files",), ("run",), ("tests",), ("facts",)}
_REPLACED_WHOLE = {("user",)}


def read_with_ancestors(path: Path, heirs: tuple[Path, ...] = ()) -> tuple[Document, list[Path]]:
    """The merged document, and the files that it extends, nearest first."""
    document = read_document(path)
    if not isinstance(document.data, dict) or not isinstance(document.data.get("extends"), str):
        return document, []
    where = document.where("extends")
    parent_path = _find_parent(document.data.pop("extends").strip(), path, where)
    heirs = (*heirs, path.resolve())
    if parent_path.resolve() in heirs or len(heirs) > MAX_ANCESTORS:
        message = f"`extends` goes round in a circle, or through more than {MAX_ANCESTORS} files"
        raise BadInput(error("invalid-value", message, "remove one `extends`", where))
    parent, ancestors = read_with_ancestors(parent_path, heirs)
    if not isinstance(parent.data, dict):
        raise BadInput(error("invalid-value", f"{parent_path} is not a stack", "name one", where))

    own_only = ["name", "description"]
    if is_shipped(parent_path):
        # Shipped stacks turn them off for their locks' sake, which is no reason for a user's.
        own_only.append("security_updates")
    for key in own_only:
        parent.data.pop(key, None)
    for stack in (parent, document):
        # `cuda: 12.8` changes the version, and keeps the parent's cards.
        if isinstance(stack.data.get("cuda"), str) and stack.data["cuda"][-1:].isdigit():
            stack.data["cuda"] = {"version": stack.data["cuda"]}
    _rebase_paths(parent.data, parent_path.parent, path.parent)
    merged = Document(document.name, problems=parent.problems + document.problems)
    merged.data = _Merge(merged, parent, document).value(parent.data, document.data, ())
    return merged, [parent_path, *ancestors]


def _find_parent(name: str, child: Path, where: str) -> Path:
    if os.sep in name or name.lower().endswith(SUFFIXES):
        candidates = [child.parent / f"{name}{suffix}" for suffix in ("", *SUFFIXES)]
    else:
        # A stack may take the name of the one that it extends.
        tables = (known_stacks(child.parent), known_stacks(), known_stacks(resources.STACKS))
        found = (table.get(name.lower()) for table in tables)
        candidates = [path for path in found if path and path.resolve() != child.resolve()]
    for candidate in candidates:
        if os.path.isfile(candidate):
            return candidate
    raise unknown_stack(name, known_stacks(), where)


def _rebase_paths(data: dict[str, Any], old: Path, new: Path) -> None:
    for holder, key in list(_path_slots(data)):
        text = holder[key]
        if isinstance(text, str) and "://" not in text and not os.path.isabs(text):
            moved = os.path.relpath(old.resolve() / text, new.resolve())
            # A directory's bare name would be taken for a package's.
            holder[key] = f"./{moved}" if is_local(text) and not is_local(moved) else moved


def _path_slots(data: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The container and the key of each value that is a path relative to its file."""

    def section(holder: object, key: str) -> dict[str, Any]:
        value = holder.get(key) if isinstance(holder, dict) else None
        return value if isinstance(value, dict) else {}

    def items(holder: dict[str, Any], key: str) -> list[Any]:
        if isinstance(holder.get(key), str):
            holder[key] = [holder[key]]
        return holder[key] if isinstance(holder.get(key), list) else []

    pip, facts = items(section(data, "packages"), "pip"), items(data, "facts")
    yield from ((pip, n) for n, text in enumerate(pip) if is_local(str(text)))
    yield from ((facts, n) for n in range(len(facts)))
    ascend = section(data, "ascend")
    installers = section(ascend, "installers")
    if "installers" in ascend:
        yield ascend, "installers"
    yield from ((installers, name) for name in installers)
    for item in (*items(data, "files"), *installers.values()):
        if isinstance(item, dict) and "from" in item:
            yield item, "from"


class _Merge:
    def __init__(self, result: Document, parent: Document, child: Document) -> None:
        self._result = result
        self._parent = parent
        self._child = child

    def value(self, inherited: Any, own: Any, path: KeyPath) -> Any:
        self._result.places[path] = self._child.where(*path)
        if isinstance(inherited, dict) and isinstance(own, dict) and path not in _REPLACED_WHOLE:
            merged = {}
            for key in {**inherited, **own}:
                if key in own:
                    merged[key] = self.value(inherited.get(key), own[key], (*path, key))
                else:
                    merged[key] = self._take(
                        self._parent, inherited[key], (*path, key), (*path, key)
                    )
            return merged
        if path in _APPENDED | _APPENDED_AT_TOP and _is_list(inherited) and _is_list(own):
            return self._appended(_as_list(inherited), _as_list(own), path)
        return self._take(self._child, own, path, path)

    def _appended(self, inherited: list[Any], own: list[Any], path: KeyPath) -> list[Any]:
        renamed = {project_of(str(item)) for item in own} if path in _APPENDED else set()
        kept = [
            (self._parent, index, item)
            for index, item in enumerate(inherited)
            if not renamed or project_of(str(item)) not in renamed
        ]
        origins = kept + [(self._child, index, item) for index, item in enumerate(own)]
        return [
            self._take(document, item, (*path, old), (*path, new))
            for new, (document, old, item) in enumerate(origins)
        ]

    def _take(self, document: Document, value: Any, old: KeyPath, new: KeyPath) -> Any:
        self._result.places[new] = document.where(*old)
        keys = (
            value
            if isinstance(value, dict)
            else range(len(value))
            if isinstance(value, list)
            else ()
        )
        for key in keys:
            self._take(document, value[key], (*old, key), (*new, key))
        return value


def _is_list(value: object) -> bool:
    return isinstance(value, list | str)


def _as_list(value: list[Any] | str) -> list[Any]:
    return [value] if isinstance(value, str) else value
