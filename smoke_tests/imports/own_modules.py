"""Finds the imports between the user's own files that must fail, by reading those files."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path

# With any of these, a module can have names that its text does not show.
_DYNAMIC = re.compile(
    r"import\s+\*|__getattr__|sys\.modules|\b(globals|locals|vars|exec|setattr)\("
)
_CHANGES_THE_PATH = re.compile(r"sys\.path|addsitedir|import\s+(rootutils|pyrootutils|autoroot)")
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)


def _code_of(path: str) -> str:
    return _COMMENT.sub("", Path(path).read_text("utf-8", errors="replace"))


def lacks_name(path: str, name: str) -> bool:
    """Return whether the module in the file `path` certainly has no attribute `name`."""
    directory, file = os.path.split(path)
    if file == "__init__.py" and glob.glob(os.path.join(glob.escape(directory), f"{name}*")):
        return False
    code = _code_of(path)
    return not (name.startswith("__") or _DYNAMIC.search(code) or re.search(rf"\b{name}\b", code))


def lacks_module(importer: str, module: str) -> bool:
    """Return whether a relative import in the file `importer` names a module that is not there."""
    name = module.lstrip(".")
    if name in ("", module):
        return False
    package = Path(importer).parent.joinpath(*[os.pardir] * (len(module) - len(name) - 1))
    marker = package / "__init__.py"
    if marker.is_file() and re.search(r"__path__|sys\.modules", _code_of(str(marker))):
        return False
    stem = os.path.join(package, name.partition(".")[0])
    return not (os.path.isdir(stem) or glob.glob(f"{glob.escape(stem)}.*"))


def changes_the_path(path: str) -> bool:
    """Return whether the file may add a directory to Python's import path."""
    return bool(_CHANGES_THE_PATH.search(_code_of(path)))


def code_that_finds(module: str, script: str, home: str) -> str:
    """Return code that raises unless `script` can import the top-level `module` in `home`."""
    message = (
        f"{script} cannot import {module}, since {home} is not on Python's path: "
        f"set PYTHONPATH to {home} under `env`"
    )
    return (
        "import importlib.util\n"
        f"if not importlib.util.find_spec({module!r}): raise ImportError({message!r})"
    )
