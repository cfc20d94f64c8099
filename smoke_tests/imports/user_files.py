"""Lists the imports of the user's own Python files. None of their code is run.

A project also holds scripts that need packages of their own. So a missing package is a fault only
in the program: the entry points, and the user's modules that those import.
"""

from __future__ import annotations

import ast
import fnmatch
import os
import re
import sys
import warnings
from typing import Iterable, Iterator, Sequence

from smoke_tests.distributions import owner_of_module
from smoke_tests.imports.own_modules import (
    changes_the_path,
    code_that_finds,
    lacks_module,
    lacks_name,
)
from smoke_tests.imports.steps import OPTIONAL, REQUIRED, Step

_SIDE_DIRECTORY = re.compile(
    r"\..*|tests?|testing|test_.*|docs?|examples?|demos?|samples?|tutorials?|benchmarks?|notebooks?"
    r"|contrib|third_?party|venv|site-packages",
    re.IGNORECASE,
)
_SIDE_FILE = re.compile(
    r"(test_.*|.*_test|conftest|setup|noxfile|(.*_)?(example|demo)s?(_.*)?)\.py", re.IGNORECASE
)
_ENTRY_POINTS = ("train.py", "main.py", "__main__.py")
# Where projects keep their entry points.
_ENTRY_DIRECTORIES = ("", "tools", "scripts", "src", "bin")


class UserFiles:
    """The Python files that the stack copies into the image."""

    def __init__(
        self, copies: dict[str, list[str]], commands: Sequence[str], skipped: Iterable[str]
    ) -> None:
        """`copies` maps a directory to the files below it. `commands` may name entry points."""
        self._relative = {
            os.path.join(root, name): name
            for root, names in copies.items()
            for name in names
            if os.path.isfile(os.path.join(root, name))
        }
        self._roots = list(copies)
        self._words = [word for command in commands for word in re.findall(r"[\w./-]+", command)]
        self._commands = commands
        self._skipped = list(skipped)
        self._import_path = {os.path.realpath(entry) for entry in sys.path}
        # A script can extend sys.path, so any of these names may be the user's own module.
        self._own_names = {
            os.path.splitext(part)[0]
            for name in self._relative.values()
            for part in name.split("/")
        }

    def steps(self) -> list[Step]:
        """Return a step for each distinct import of an installed or missing module."""
        steps: dict[str, Step] = {}
        program = self._program()
        others = (path for path in self._relative if not self._is_side_file(path))
        for path in dict.fromkeys([*program, *others]):
            strictness = REQUIRED if path in program else OPTIONAL
            for step in self._steps_of(path, strictness):
                steps.setdefault(step.code, step)
        for step in (*self._missing_names(program), *self._missing_directories()):
            steps.setdefault(step.code, step)
        return list(steps.values())

    def _missing_names(self, program: Sequence[str]) -> Iterator[Step]:
        """Yield a failing step for each own module or name that the program imports in vain."""
        for path in program:
            for line, module, names in _readable_imports(path):
                if lacks_module(path, module):
                    message = f"{module} does not exist; if a build generates it, do that in `run`"
                    yield Step(f"{module} in {path}:{line}", f"raise ImportError({message!r})")
                stem = module.lstrip(".").replace(".", "/")
                ends = (f"/{stem}.py", f"/{stem}/__init__.py")
                found = [one for one in self._own_files(path, module, ()) if one.endswith(ends)]
                # A script that extends sys.path may mean another file of the same name.
                is_certain = module.startswith(".") or (
                    sum(one.endswith(ends) for one in self._relative) == 1
                    and not owner_of_module(module.partition(".")[0])
                )
                for name in names:
                    if len(found) == 1 and is_certain and lacks_name(found[0], name):
                        message = f"{found[0]} does not define {name}"
                        yield Step(f"{module} in {path}:{line}", f"raise ImportError({message!r})")

    def _missing_directories(self) -> Iterator[Step]:
        """Yield a step for each own module that a command's script needs from another directory.

        Python puts the script's directory on its path, and not the working directory.
        """
        search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        if not all(map(os.path.isabs, search_path)):
            return
        plain = (
            text for text in self._commands if not re.search("PYTHONPATH|pytest|install", text)
        )
        words = [word for text in plain for word in re.findall(r"[\w./-]+\.py\b", text)]
        for script in (path for path in self._relative if self._is_named(path, words)):
            statements, directory = _readable_imports(script), os.path.dirname(script)
            tops = {module.partition(".")[0]: line for line, module, _ in reversed(statements)}
            beside = {top: self._find([directory], top) for top in tops if top}
            helpers = (path for paths in beside.values() for path in paths)
            if self._is_skipped(script) or any(map(changes_the_path, (script, *helpers))):
                continue
            for top in (top for top, paths in beside.items() if not paths):
                homes = (one for root in self._roots for one in (root, os.path.join(root, "src")))
                home = next((one for one in homes if self._find([one], top)), None)
                if home and not os.path.isdir(os.path.join(directory, top)):
                    yield Step(f"{top} in {script}:{tops[top]}", code_that_finds(top, script, home))

    def _steps_of(self, path: str, strictness: str) -> Iterator[Step]:
        if self._is_skipped(path):
            return
        try:
            statements = _top_level_imports(path)
        except (SyntaxError, ValueError):
            # Compiling it again reports the error in Python's words, and runs nothing.
            yield Step(path, f"compile(open({path!r}, 'rb').read(), {path!r}, 'exec')", strictness)
            return
        for line, module, names in statements:
            if not module.startswith(".") and not self._own_files(path, module, names):
                is_maybe_own = module.partition(".")[0] in self._own_names
                code = f"from {module} import {', '.join(names)}" if names else f"import {module}"
                if not (is_maybe_own and self._may_run_own_code(module)):
                    yield Step(
                        f"{module} in {path}:{line}", code, OPTIONAL if is_maybe_own else strictness
                    )

    def _may_run_own_code(self, module: str) -> bool:
        """Return whether importing `module` here would find one of the user's files."""
        return bool(self._find(self._import_path, module.partition(".")[0]))

    def _program(self) -> list[str]:
        """Return the entry points, and the user's modules that they import."""
        entries = [path for path in self._relative if self._is_named(path, self._words)]
        candidates = [path for path in self._relative if not self._is_side_file(path)]
        for path in candidates:
            directory, name = os.path.split(self._relative[path])
            if name in _ENTRY_POINTS and directory in _ENTRY_DIRECTORIES:
                entries.append(path)
        if not entries:
            top_level = re.compile(r"[^/]+|(src/)?[^/]+/__init__\.py")
            entries = [path for path in candidates if top_level.fullmatch(self._relative[path])]
        program = dict.fromkeys(path for path in entries if not self._is_skipped(path))
        pending = list(program)
        while pending:
            path = pending.pop()
            for _, module, names in _readable_imports(path):
                for own in self._own_files(path, module, names):
                    if own not in program and not self._is_skipped(own):
                        program[own] = None
                        pending.append(own)
        return list(program)

    def _own_files(self, importer: str, module: str, names: Sequence[str]) -> list[str]:
        """Return the user's files that an import statement in the file `importer` would run."""
        directory, name = os.path.dirname(importer), module.lstrip(".")
        if module.startswith("."):
            levels_up = [os.pardir] * (len(module) - len(name) - 1)
            directories = [os.path.normpath(os.path.join(directory, *levels_up))]
        else:
            # A script's own directory is on its path. That of a module in a package is not.
            is_in_package = os.path.join(directory, "__init__.py") in self._relative
            directories = [] if is_in_package else [directory]
            while os.path.join(directory, "__init__.py") in self._relative and directory != "/":
                directory = os.path.dirname(directory)
            directories += [directory, *self._roots, *(os.path.join(r, "src") for r in self._roots)]
        modules = [name, *(f"{name}.{one}".lstrip(".") for one in names)]
        return [path for one in modules for path in self._find(directories, one)]

    def _find(self, directories: Iterable[str], module: str) -> list[str]:
        """Return the files of `module` and its parent packages, in the first directory with any."""
        parts = module.split(".")
        for directory in directories:
            stems = (os.path.join(directory, *parts[:n]) for n in range(1, len(parts) + 1))
            paths = (
                path for stem in stems for path in (os.path.join(stem, "__init__.py"), f"{stem}.py")
            )
            found = [path for path in paths if path in self._relative]
            if found:
                return found
        return []

    def _is_named(self, path: str, words: Iterable[str]) -> bool:
        for word in words:
            # After `python -m`, a word is a module.
            stem = word.replace(".", "/")
            names = [word] if word.endswith(".py") else [f"{stem}.py", f"{stem}/__main__.py"]
            for name in map(os.path.normpath, names):
                if name in (path, self._relative[path]):
                    return True
        return False

    def _is_side_file(self, path: str) -> bool:
        *directories, name = self._relative[path].split("/")
        return bool(_SIDE_FILE.fullmatch(name)) or any(map(_SIDE_DIRECTORY.fullmatch, directories))

    def _is_skipped(self, path: str) -> bool:
        names = (path.lower(), self._relative[path].lower())
        patterns = (p for text in self._skipped for p in (text, f"{text.rstrip('/')}/*"))
        return any(fnmatch.filter(names, pattern) for pattern in patterns)


def _readable_imports(path: str) -> list[tuple[int, str, list[str]]]:
    """Return the file's top-level imports, or none if it cannot be parsed."""
    try:
        return _top_level_imports(path)
    except (SyntaxError, ValueError):
        return []


def _top_level_imports(path: str) -> list[tuple[int, str, list[str]]]:
    """Return the line, module and names of each import that is in no `try`, `if` or function."""
    with open(path, "rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(stream.read(), path)
    found: list[tuple[int, str, list[str]]] = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            found += [(node.lineno, alias.name, []) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module != "__future__":
            module = "." * node.level + (node.module or "")
            found.append((node.lineno, module, [a.name for a in node.names if a.name != "*"]))
    return found
