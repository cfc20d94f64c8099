"""Reads the arguments of the setup() call in a setup.py, without running it.

It follows variables, lists and dictionaries. Where the script reads a requirements file, the result
is `-r FILE`. A build checks the real requirements against the lock, so a miss does not go unseen.
"""

from __future__ import annotations

import ast
import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from stackbuild.project.requirement_lines import requirement_in
from stackbuild.project.tree import SourceTree
from stackbuild.stack.values import package_name

# Variables can refer to each other in ways that multiply the work.
_MAX_STEPS = 20_000


class Computed(Exception):
    """A value is known only when the script runs."""


class SetupScript:
    """The arguments of one setup.py. A script that cannot be parsed has none."""

    def __init__(self, source: str, tree: SourceTree) -> None:
        self._tree = tree
        self._steps = 0
        self._module = ast.Module([], [])
        with (
            suppress(SyntaxError, ValueError, RecursionError, MemoryError),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            self._module = ast.parse(source)
        # What each variable is made of: its assigned value, and what is added to it later.
        self._parts: dict[str, list[ast.AST]] = defaultdict(list)
        # The values of `name["key"] = value`.
        self._items: dict[str, dict[str, ast.AST]] = defaultdict(dict)
        self._record(self._module.body)
        self._arguments: dict[str, ast.AST] = {}
        for node in ast.walk(self._module):
            if isinstance(node, ast.Call) and _last_name(node.func) == "setup":
                self._arguments |= self._keywords(node)

    def text(self, argument: str) -> str | None:
        """Return an argument that is a string, or None if it is absent or computed."""
        node = self._arguments.get(argument)
        if isinstance(node, ast.Name):
            node = next(iter(self._parts[node.id]), None)
        return _string(node)

    def requirements(self, argument: str) -> list[str] | None:
        """Return an argument that lists requirements, or None without it. Raises `Computed`."""
        return self._strings(self._arguments[argument]) if argument in self._arguments else None

    def extras(self) -> dict[str, list[str] | None]:
        """Return the requirements of each extra, or None for an extra that is computed."""
        extras: dict[str, list[str] | None] = {}
        for name, node in self._mapping(self._arguments.get("extras_require")).items():
            extras[name] = None
            with suppress(Computed):
                extras[name] = self._strings(node)
        return extras

    def _record(self, statements: list[ast.stmt]) -> None:
        """Record the assignments that always run. Those under a condition are left out."""
        for node in statements:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assign(target, node.value)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                self._parts[node.target.id].append(node.value)
            elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                if isinstance(call.func, ast.Attribute) and call.func.attr in ("append", "extend"):
                    self._parts[_last_name(call.func.value)] += call.args
            elif isinstance(node, ast.FunctionDef):
                self._parts[node.name] = [node]
                if "setup" in (
                    _last_name(n.func) for n in ast.walk(node) if isinstance(n, ast.Call)
                ):
                    self._record(node.body)
            elif isinstance(node, ast.With):
                for item in node.items:
                    self._assign(item.optional_vars, item.context_expr)
                self._record(node.body)
            elif isinstance(node, ast.Try) or (
                isinstance(node, ast.If) and "__main__" in map(_string, ast.walk(node.test))
            ):
                self._record(node.body)

    def _assign(self, target: ast.AST | None, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and target.elts:
            target = target.elts[0]
        if isinstance(target, ast.Name):
            # A name such as `f` is often used again, so note what it means at this point.
            used = (node.id for node in ast.walk(value) if isinstance(node, ast.Name))
            opened = [one for name in used for one in self._parts[name] if _opens_a_file(one)]
            self._parts[target.id] = opened[:1] or [value]
        elif isinstance(target, ast.Subscript) and (key := _string(target.slice)):
            self._items[_last_name(target.value)][key] = value

    def _keywords(self, call: ast.Call) -> dict[str, ast.AST]:
        found: dict[str, ast.AST] = {}
        for keyword in call.keywords:
            found |= {keyword.arg: keyword.value} if keyword.arg else self._mapping(keyword.value)
        return found

    def _mapping(self, node: ast.AST | None) -> dict[str, ast.AST]:
        self._steps += 1
        if isinstance(node, ast.Name) and self._steps < _MAX_STEPS:
            first = next(iter(self._parts[node.id]), None)
            own = {} if isinstance(first, ast.Name) else self._mapping(first)
            return own | self._items[node.id]
        if isinstance(node, ast.Dict):
            pairs = zip(map(_string, node.keys), node.values, strict=True)
            return {key: value for key, value in pairs if key}
        if isinstance(node, ast.Call) and _last_name(node.func) == "dict":
            return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
        return {}

    def _strings(self, node: ast.AST, depth: int = 0) -> list[str]:
        self._steps += 1
        if depth > 50 or self._steps > _MAX_STEPS:
            raise Computed
        if (text := _string(node)) is not None:
            return text.splitlines()
        if (parts := self._parts_of(node)) is not None:
            return [text for part in parts for text in self._strings(part, depth + 1)]
        if file := self._file_read_by(node):
            return [f"-r {file}"]
        # Hugging Face's projects list their requirements once, and then refer to them by name.
        keys = [node.slice] if isinstance(node, ast.Subscript) else getattr(node, "args", None)
        if isinstance(keys, list) and keys:
            return [self._listed(_string(key) or "") for key in keys]
        raise Computed

    def _parts_of(self, node: ast.AST) -> list[ast.AST] | None:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return list(node.elts)
        if isinstance(node, ast.Starred):
            return [node.value]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return [node.left, node.right]
        if isinstance(node, ast.Name) and self._parts[node.id]:
            return self._parts[node.id]
        if isinstance(node, ast.Subscript):
            value = self._mapping(node.value).get(_string(node.slice) or "")
            return [value] if value else None
        return None

    def _listed(self, name: str) -> str:
        lists = (node for node in ast.walk(self._module) if isinstance(node, ast.List))
        for text in filter(None, (_string(item) for node in lists for item in node.elts)):
            requirement = requirement_in(text)
            if requirement and package_name(requirement.name) == package_name(name):
                return text
        raise Computed

    def _file_read_by(self, node: ast.AST) -> str | None:
        """Return the requirements file that is named in `node`, or nearest to it."""
        level, seen = [node], set[str]()
        while level:
            for path in (path for one in level for path in _paths_in(one)):
                if re.search(r"\.(txt|in)$", path) and self._tree.text(path) is not None:
                    return posixpath.normpath(path)
            names = {n.id for one in level for n in ast.walk(one) if isinstance(n, ast.Name)} - seen
            seen |= names
            level = [part for name in sorted(names) for part in self._parts[name]]
        return None


def _paths_in(node: ast.AST) -> Iterator[str]:
    """Yield the strings in `node`, first joined as os.path.join and `/` would join them."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Call):
            yield "/".join(filter(None, map(_string, inner.args)))
        elif isinstance(inner, ast.BinOp) and isinstance(inner.left, ast.BinOp):
            yield "/".join(filter(None, map(_string, (inner.left.right, inner.right))))
        yield (_string(inner) or "").lstrip("/")


def _opens_a_file(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and _last_name(node.func) == "open"


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
