"""Finds the packages that a Python traceback is about."""

from __future__ import annotations

import re
from typing import Any

from smoke_tests.definitions import definer_of
from smoke_tests.distributions import Distribution, installed, owner_of_file, owner_of_module

_START = "Traceback (most recent call last):"
_FRAME = re.compile(r'^\s*File "(/[^"]+)", line \d+', re.MULTILINE)
_FRAME_WITH_SOURCE = re.compile(r'^\s*File "([^"]+)", line \d+.*(?=\n(.*))', re.MULTILINE)
_ERROR = re.compile(
    r"^(?:[\w.]+(?:Error|Exception|Exit|NotFound|Conflict)\b|Fatal Python error).*", re.MULTILINE
)
_MISSING_MODULE = re.compile(r"No module named '(?P<module>[\w.]+)'")
_MISSING_LIBRARY = re.compile(r"([\w.+-]+\.so[\d.]*): cannot open shared object file")
# Errors that name the module which lacks something.
_LACKING = (
    re.compile(
        r"cannot import name '(?P<name>\w+)' from (partially initialized module )?"
        r"'(?P<module>[\w.]+)'"
    ),
    re.compile(r"module '(?P<module>[\w.]+)' has no attribute( '(?P<name>\w+)')?"),
    _MISSING_MODULE,
)
# What an extension module reports if it was built for another numpy.
_NUMPY_ABI = re.compile(
    r"numpy\._?core\.\w+ failed to import|numpy\.\w+ size changed|_ARRAY_API not found"
    r"|compiled using NumPy 1|compiled against (API|ABI) version|Numpy is not available"
)
_LONGEST_ERROR = 300


def fault_in(subject: str, output: str) -> dict[str, Any]:
    """Describe the failure of `subject` from its `output`, as an entry of a report's `faults`.

    Libraries wrap errors in their own, so the last error in a chain that names a cause counts.
    """
    blocks = [block for block in output.split(_START)[1:] if _ERROR.search(block)] or [output]
    block = next((one for one in reversed(blocks) if _names_a_cause(one)), blocks[-1])
    if "direct cause" in output and not _names_a_cause(block):
        block = blocks[0]
    line = _ERROR.search(block)
    error = line.group() if line else (block.strip().splitlines() or [""])[-1]
    frames = _FRAME.findall(block)
    # Python prints the innermost frame last, but first after a crash.
    innermost_first = frames if "most recent call first" in block else frames[::-1]
    outer_frames = _FRAME.findall(output)[::-1]
    owners = filter(None, map(owner_of_file, (*innermost_first, *outer_frames)))
    callers = list(dict.fromkeys(owner.name for owner in owners))
    message = block[line.start() :] if line else block
    provider, wanted = _provider(output, message), _wanted(message)
    module, library = _MISSING_MODULE.search(error), _MISSING_LIBRARY.search(error)
    raiser = owner_of_file(innermost_first[0]) if frames else None
    places = _FRAME_WITH_SOURCE.findall(block)
    definer = definer_of(error, *places[-1]) if places and not provider else None
    return {
        "subject": subject,
        "error": error.strip()[:_LONGEST_ERROR],
        "provider": provider.name if provider else None,
        "definer": definer.name if definer else None,
        "callers": callers,
        "raised_in": raiser.name if raiser else None,
        "missing_module": module.group(1) if module and not provider else None,
        "missing_library": library.group(1) if library else None,
        "wanted_module": wanted.get("module"),
        "wanted_name": wanted.get("name"),
    }


def has_traceback(output: str) -> bool:
    """Return whether `output` has a Python traceback, or the report of a crash."""
    return _START in output or "Fatal Python error" in output


def describe(fault: dict[str, Any]) -> str:
    """Return one line that names what failed, the packages at fault and the error."""
    suspects = [fault["provider"], fault["definer"], *fault["callers"]]
    names = list(dict.fromkeys(filter(None, suspects)))[:2]
    packages = " with ".join(str(installed()[name]) for name in reversed(names))
    subject = f"{fault['subject']} ({packages})" if packages else fault["subject"]
    return f"{subject}: {fault['error']}"


def _names_a_cause(block: str) -> bool:
    line = _ERROR.search(block)
    if not line or not line.group().startswith(("ImportError", "ModuleNotFound", "AttributeError")):
        return False
    return any(pattern.search(line.group()) for pattern in (*_LACKING, _MISSING_LIBRARY))


def _wanted(error: str) -> dict[str, str]:
    """Return the `module` and the `name` that an error says are lacking, as far as it does."""
    matches = filter(None, (pattern.search(error) for pattern in _LACKING))
    first = min(matches, key=lambda match: match.start(), default=None)
    return first.groupdict() if first else {}


def _provider(output: str, error: str) -> Distribution | None:
    """Return the installed package that lacks what was asked of it, if the error says so."""
    if _NUMPY_ABI.search(error) or (_NUMPY_ABI.search(output) and "ImportError" in error):
        return installed().get("numpy")
    wanted = _wanted(error)
    return owner_of_module(wanted["module"]) if wanted else None
