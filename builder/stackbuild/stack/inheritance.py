"""Implements `extends`: merges a stack into its parent, keeping the location of every value."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stackbuild import resources
from stackbuild.findings import BadInput, error
from stackbuild.stack.discovery import SUFFIXES, is_shipped, known_stacks, unknown_stack
from stackbuild.stack.pip_entries import included_file, is_local, project_of
from stackbuild.stack.python_sections import index_keys, project_keys
from stackbuild.stack.service import healthcheck_keys
from stackbuild.stack.values import listed
from stackbuild.stack.yaml_reader import Document, KeyPath, read_document

MAX_ANCESTORS = 10
_MAX_FILES = 30

_APPENDED: set[KeyPath] = {("packages", "pip"), ("packages", "conda"), ("packages", "apt")}
_APPENDED |= {("source_builds", "pip"), ("source_builds", "apt")}
_APPENDED |= {("constraints",), ("overrides",), ("excludes",)}
_APPENDED_AT_TOP = {("files",), ("run",), ("tests",), ("facts",), ("imports", "statements")}
_APPENDED_AT_TOP |= {("models",), ("ports",), ("volumes",)}
_REPLACED_WHOLE = {("user",)}


def read_with_ancestors(
    path: Path, descendants: tuple[Path, ...] = ()
) -> tuple[Document, list[Path]]:
    """Read a stack file, and merge it with the files that it extends.

    Returns the merged document and those files, starting with the last parent. `descendants` are
    the files that led here, which are used to detect cycles.
    """
    document = read_document(path)
    names = listed(document.data.get("extends")) if isinstance(document.data, dict) else None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return document, []
    del document.data["extends"]
    descendants = (*descendants, path.resolve())
    parents: list[Document] = []
    ancestors: list[Path] = []
    for index, name in enumerate(names):
        parent, files = _read_parent(name, path, document.where("extends", index), descendants)
        parents.append(parent)
        ancestors = [*files, *ancestors]
        if len(ancestors) > _MAX_FILES:
            message = f"the stack extends more than {_MAX_FILES} files, counting repeats"
            raise BadInput(error("input-limit", message, "extend fewer", document.where("extends")))
    return functools.reduce(_merged, [*parents, document]), ancestors


def _read_parent(
    name: str, child: Path, where: str, descendants: tuple[Path, ...]
) -> tuple[Document, list[Path]]:
    """Return what `child` inherits from one parent, with the parent's file and its ancestors."""
    path = _find_parent(name.strip(), child, where)
    if path.resolve() in descendants or len(descendants) > MAX_ANCESTORS:
        message = f"`extends` forms a cycle, or a chain of more than {MAX_ANCESTORS} files"
        raise BadInput(error("invalid-value", message, "remove one `extends`", where))
    parent, ancestors = read_with_ancestors(path, descendants)
    if not isinstance(parent.data, dict):
        fix = "set `extends` to the name or path of a stack"
        raise BadInput(error("invalid-value", f"{path} is not a stack", fix, where))
    own_only = ["name", "description"]
    if is_shipped(path):
        # Shipped stacks disable security updates to keep their locks stable. A user's stack
        # should not inherit that.
        own_only.append("security_updates")
    for key in own_only:
        parent.data.pop(key, None)
    _write_out(parent.data)
    _rebase_paths(parent.data, path.parent, child.parent)
    return parent, [path, *ancestors]


def _merged(parent: Document, child: Document) -> Document:
    _write_out(child.data)
    merged = Document(child.name, problems=parent.problems + child.problems)
    merged.data = _Merge(merged, parent, child).value(parent.data, child.data, ())
    return merged


def _write_out(data: dict[str, Any]) -> None:
    """Replace short forms by mappings, so that `cuda: 12.8` keeps the parent's GPUs."""
    if isinstance(data.get("cuda"), str) and data["cuda"][-1:].isdigit():
        data["cuda"] = {"version": data["cuda"]}
    if isinstance(data.get("imports"), str | list):
        data["imports"] = {"statements": data["imports"]}
    mappings = {"project": project_keys, "indexes": index_keys, "healthcheck": healthcheck_keys}
    for key, mapping_of in mappings.items():
        if key in data:
            data[key] = mapping_of(data[key])


def _find_parent(name: str, child: Path, where: str) -> Path:
    if os.sep in name or name.lower().endswith(SUFFIXES):
        candidates = [child.parent / f"{name}{suffix}" for suffix in ("", *SUFFIXES)]
    else:
        # A stack may have the same name as its parent, so skip the stack itself.
        tables = (known_stacks(child.parent), known_stacks(), known_stacks(resources.STACKS))
        found = (table.get(name.lower()) for table in tables)
        candidates = [path for path in found if path and path.resolve() != child.resolve()]
    for candidate in candidates:
        if os.path.isfile(candidate):
            return candidate
    raise unknown_stack(name, known_stacks(), where)


def _rebase_paths(data: dict[str, Any], old: Path, new: Path) -> None:
    for holder, key in list(_path_slots(data)):
        if not isinstance(holder[key], str):
            continue
        option, text = included_file(holder[key]) or ("", holder[key])
        if "://" not in text and not os.path.isabs(text):
            moved = os.path.relpath(old.resolve() / text, new.resolve())
            if option:
                moved = f"{option} {moved}"
            elif is_local(text) and not is_local(moved):
                # Without "./", a directory name would be read as a package name.
                moved = f"./{moved}"
            holder[key] = moved


def _path_slots(data: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the container and key of each value that is a path relative to its file."""

    def section(holder: object, key: str) -> dict[str, Any]:
        value = holder.get(key) if isinstance(holder, dict) else None
        return value if isinstance(value, dict) else {}

    def items(holder: dict[str, Any], key: str) -> list[Any]:
        if isinstance(holder.get(key), str):
            holder[key] = [holder[key]]
        return holder[key] if isinstance(holder.get(key), list) else []

    pip, facts = items(section(data, "packages"), "pip"), items(data, "facts")
    for index, text in enumerate(map(str, pip)):
        if is_local(text) or included_file(text):
            yield pip, index
    project = section(data, "project")
    yield from ((project, key) for key in ("path", "ignore") if key in project)
    yield from ((facts, n) for n in range(len(facts)))
    ascend = section(data, "ascend")
    installers = section(ascend, "installers")
    if "installers" in ascend:
        yield ascend, "installers"
    yield from ((installers, name) for name in installers)
    for item in (*items(data, "files"), *installers.values()):
        if isinstance(item, dict):
            yield from ((item, key) for key in ("from", "ignore") if key in item)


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
        overridden = {project_of(str(item)) for item in own} if path in _APPENDED else set()
        # Two parents can have an ancestor in common, whose commands must not run twice.
        places = {os.path.realpath(self._child.where(*path, index)) for index in range(len(own))}
        kept = [
            (self._parent, index, item)
            for index, item in enumerate(inherited)
            if not overridden or project_of(str(item)) not in overridden
            if item not in own or os.path.realpath(self._parent.where(*path, index)) not in places
        ]
        origins = kept + [(self._child, index, item) for index, item in enumerate(own)]
        return [
            self._take(document, item, (*path, old), (*path, new))
            for new, (document, old, item) in enumerate(origins)
        ]

    def _take(self, document: Document, value: Any, old: KeyPath, new: KeyPath) -> Any:
        """Return `value`, and record that it moved from `old` in `document` to `new`."""
        self._result.places[new] = document.where(*old)
        if isinstance(value, dict):
            for key, item in value.items():
                self._take(document, item, (*old, key), (*new, key))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                self._take(document, item, (*old, index), (*new, index))
        return value


def _is_list(value: object) -> bool:
    return isinstance(value, list | str)


def _as_list(value: list[Any] | str) -> list[Any]:
    return [value] if isinstance(value, str) else value
