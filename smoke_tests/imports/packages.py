"""Lists the steps that show whether an installed package works."""

from __future__ import annotations

import importlib
import re
from typing import Iterator, Sequence

from smoke_tests.distributions import Distribution, canonical
from smoke_tests.imports.steps import MAIN_COMMAND, OPTIONAL, REQUIRED, Step

# Directories and files that slipped into a wheel, and are not the package.
_STRAY = re.compile(
    r"_.*|tests?|testing|docs?|examples?|benchmarks?|scripts|tools|setup|conftest|build"
)
_MOST_MODULES = 5
_MOST_COMMANDS = 10
_LAZY_NAMES_TRIED = 3


def steps_of_package(distribution: Distribution, statements: Sequence[str]) -> Iterator[Step]:
    """Yield steps for its modules and commands. `statements` are known to reach its lazy parts."""
    modules = top_level_modules(distribution)
    for module in modules:
        # Of several modules with unrelated names, none is known to be the one that people use.
        strictness = REQUIRED if len(modules) == 1 else MAIN_COMMAND
        yield Step(module, f"import {module}", strictness)
        if not statements:
            code = f"from {__name__} import load_lazy_names; load_lazy_names({module!r})"
            yield Step(module, code, OPTIONAL)
    for statement in statements:
        yield Step(modules[0] if modules else distribution.name, statement)
    for name, entry_point in sorted(distribution.console_scripts().items())[:_MOST_COMMANDS]:
        # An entry point with brackets is for an extra.
        match = re.fullmatch(r"([\w.]+)\s*:\s*(\w+)[\w.]*", entry_point.strip())
        if match:
            strictness = MAIN_COMMAND if canonical(name) == distribution.name else OPTIONAL
            yield Step(
                f"the command {name}", "from {} import {}".format(*match.groups()), strictness
            )


def top_level_modules(distribution: Distribution) -> list[str]:
    """Return the module that is named like the package, or else all of its public modules."""
    files = [path for path in distribution.files() if path.endswith((".py", ".so"))]
    packages = {path.rpartition("/")[0] for path in files if path.endswith("/__init__.py")}
    modules = set()
    for path in files:
        parts = path.split("/")
        # Below a namespace package, such as `google`, the first real package counts.
        depth = next((n for n in range(1, len(parts)) if "/".join(parts[:n]) in packages), None)
        if depth:
            modules.add(".".join(parts[:depth]))
        elif len(parts) == 1:
            modules.add(path.partition(".")[0])
    public = sorted(
        module
        for module in modules
        if all(part.isidentifier() for part in module.split("."))
        and not _STRAY.fullmatch(module.partition(".")[0])
    )
    named = [module for module in public if canonical(module) == distribution.name]
    return named or public[:_MOST_MODULES]


def load_lazy_names(module_name: str) -> None:
    """Load a few of the names that a module exports and has not loaded yet.

    Loading all of them can take minutes, and a broken dependency usually breaks every one.
    """
    module = importlib.import_module(module_name)
    exported = vars(module).get("__all__", ())
    lazy = sorted(name for name in exported if isinstance(name, str) and name not in vars(module))
    stride = max(1, -(-len(lazy) // _LAZY_NAMES_TRIED))
    for name in lazy[stride // 2 :: stride]:
        try:
            getattr(module, name)
        except AttributeError as error:
            # `__all__` may list submodules, and names that no longer exist.
            if name not in str(error):
                raise
