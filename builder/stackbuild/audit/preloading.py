"""What a package's Python code may have loaded before its extension module is imported.

That code is not run, so this is a guess. It errs on the side of silence, where there is evidence.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from contextlib import suppress

from stackbuild.audit.process import Preloaded, Problem
from stackbuild.audit.python_env import Member
from stackbuild.audit.search import Loaded
from stackbuild.audit.subject import Subject
from stackbuild.audit.symbols import unresolved
from stackbuild.audit.window import BadBinary


class Preloading:
    def __init__(self, subject: Subject) -> None:
        self._files, self._python = subject.files, subject.python
        self._by_name: dict[str, list[Member]] = {}
        for member in self._python.libraries:
            with suppress(BadBinary):
                real = self._files.real(member.path)
                binary = self._files.binary(real) if real else None
                if binary and binary.machine == subject.machine:
                    for name in {member.filename, binary.soname or member.filename}:
                        self._by_name.setdefault(name, []).append(member)
        # For each name, the packages whose modules have loaded it, and from where.
        self._loaded_by: dict[str, dict[str, str]] = {}
        self._loads_by_itself = functools.cache(self._has_loader)

    def learn(self, module: Member, loaded: Iterable[Loaded]) -> None:
        for one in loaded:
            self._loaded_by.setdefault(one.name, {})[module.package] = one.path

    def anywhere(self, name: str) -> str | None:
        return next((member.path for member in self._by_name.get(name, ())), None)

    def for_module(self, module: Member) -> Preloaded:
        package = module.package

        def preloaded(name: str) -> str | None:
            if not self._has_code(module):
                return None
            loaders = self._loaded_by.get(name, {})
            if package in loaders:
                return loaders[package]
            copies = sorted(self._by_name.get(name, ()), key=lambda one: one.package != package)
            for copy in copies:
                is_loaded = copy.package in loaders
                if is_loaded or any(map(self._loads_by_itself, (package, copy.package))):
                    return copy.path
            return None

        return preloaded

    def explains(self, module: Member, problem: Problem) -> bool:
        """Whether the package's own libraries, if it loads them globally, have the symbols."""
        if problem.kind != "symbol" or not self._loads_by_itself(module.package):
            return False
        scope = []
        for member in self._python.libraries:
            if member.package == module.package and (real := self._files.real(member.path)):
                with suppress(BadBinary):
                    scope.append(self._files.symbols(real).defined)
        return not unresolved(map(os.fsencode, problem.names), scope)

    def _has_code(self, module: Member) -> bool:
        """Whether importing the module runs any Python of its package first."""
        site, parts = module.path.removesuffix(module.relative), module.relative.split("/")
        inits = (f"{site}{'/'.join(parts[:n])}/__init__.py" for n in range(1, len(parts)))
        return any(node.size for node in map(self._files.at, inits) if node)

    def _has_loader(self, package: str) -> bool:
        return any(
            self._files.is_loader(member.path)
            for member in self._python.members
            if member.package == package
            and member.path.endswith(".py")
            and member.node.kind == "file"
        )
