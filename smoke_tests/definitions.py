"""Finds the package that defines a class or function which an error names.

A call with a removed argument fails in the caller, so the traceback never enters that package.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from smoke_tests.distributions import Distribution, installed, owner_of_file, owner_of_module

_OBJECT = re.compile(r"AttributeError: (?:type object )?'(?:[\w.]+\.)?(\w+)' (?:object )?has no ")
_CALL = re.compile(
    r"TypeError: (?:[\w.<>]+\.)??(?:(\w+)\.)?(\w+)\(\) (?:got an unexpected|missing \d|takes )"
)
_IMPORT = re.compile(r"^[ \t]*(?:from|import) +(\w[\w.]*)(?: import +\([^)]*|.*)", re.MULTILINE)
_BUILT_IN = ("NoneType", "str", "int", "float", "list", "tuple", "dict", "function", "bool")


def definer_of(error: str, caller: str, line: str) -> Distribution | None:
    """Return the likeliest definer. `caller` is the file that failed, at the source text `line`."""
    name = _name_in(error, line)
    if not name:
        return None
    pattern = re.compile(rf"^[ \t]*(?:class|def) {name}\b".encode(), re.MULTILINE)
    statements = list(_IMPORT.finditer(_content(caller).decode(errors="replace")))
    # An import of the name itself is the best sign, and any import of its package the next best.
    statements.sort(key=lambda match: name not in re.findall(r"\w+", match.group()))
    imported = dict.fromkeys(owner_of_module(match.group(1)) for match in statements)
    own = owner_of_file(caller)
    for distribution in filter(None, imported):
        if distribution is not own and _defines(distribution, pattern):
            return distribution
    definers = [one for one in installed().values() if _defines(one, pattern)]
    return definers[0] if len(definers) == 1 and definers[0] is not own else None


def _name_in(error: str, line: str) -> str | None:
    of_object, of_call = _OBJECT.match(error), _CALL.match(error)
    if of_object:
        return None if of_object.group(1) in _BUILT_IN else of_object.group(1)
    if not of_call:
        return None
    owner, function = of_call.groups()
    if owner or function not in ("__init__", "__new__"):
        return owner or function
    # Before Python 3.10, the message does not name the class.
    called = re.search(r"\b([A-Z]\w*)\(", line)
    return called.group(1) if called else None


def _defines(distribution: Distribution, pattern: re.Pattern[bytes]) -> bool:
    paths = (path for path in distribution.files() if path.endswith((".py", ".pyi")))
    return any(pattern.search(_content(os.path.join(distribution.site, path))) for path in paths)


def _content(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
