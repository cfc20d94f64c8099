"""Defines one thing to import, and decides whether its failure is a fault of the image."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from smoke_tests.distributions import canonical, installed

# How strictly a step is judged.
REQUIRED = "required"
# A package's main command. It may need a package that an extra would install.
MAIN_COMMAND = "main-command"
# Anything that the user's program may never use. It may need any package that is not installed.
OPTIONAL = "optional"

# Code imports these without declaring them, since every Python used to have them.
_ONCE_STANDARD = (
    *("pkg_resources", "setuptools", "distutils", "imp", "asyncore", "asynchat", "audioop"),
    *("aifc", "cgi", "imghdr", "sunau", "lib2to3", "pipes", "telnetlib"),
)
_NEEDS_A_DEVICE = re.compile(
    r"libcuda\.so|libnvidia-ml\.so|libascend_hal\.so|libdrvdsmi|no NVIDIA driver|0 active drivers"
    r"|No CUDA GPUs|CUDA driver version is insufficient|cudaErrorNoDevice|NVML.*Not ?Found"
    r"|no CUDA-capable device|Failed to load the backend extension: torch_npu",
    re.IGNORECASE,
)
_NEEDS_A_DISPLAY = re.compile(
    r"\$DISPLAY|KeyError: 'DISPLAY'|Bad display name|connect to (X server|display)|NoSuchDisplay"
    r"|DisplayNameError|failed to acquire X connection|Qt platform plugin"
)
_NEEDS_A_NETWORK = re.compile(
    r"Temporary failure in name resolution|Name or service not known|Network is unreachable"
)


class Step(NamedTuple):
    """Python code that must not raise."""

    # What reports call it: a module, a command, or a file and line.
    subject: str
    code: str
    strictness: str = REQUIRED


def excuse(step: Step, fault: dict[str, Any], output: str, device: str) -> str | None:
    """Return why a failed step says nothing about the image, or None if the image is at fault."""
    if device == "cpu" and _NEEDS_A_DEVICE.search(output):
        return "it needs a GPU or an NPU"
    if _NEEDS_A_DISPLAY.search(output):
        return "it needs a display"
    if _NEEDS_A_NETWORK.search(output):
        return "it needs a network"
    if step.strictness == REQUIRED:
        return None
    if fault["error"].startswith("SystemExit"):
        return "it starts to run when it is imported"
    missing = (fault["missing_module"] or "").partition(".")[0]
    if missing and missing not in _ONCE_STANDARD:
        if step.strictness == OPTIONAL or _is_an_extra(missing, fault["callers"]):
            return f"it needs {missing}, which is optional and not installed"
        return None
    has_cause = missing or fault["provider"] or fault["missing_library"]
    is_declined = fault["error"].startswith(("ImportError", "ModuleNotFoundError"))
    if is_declined and not has_cause and "undefined symbol" not in fault["error"]:
        # The package raised this itself, to ask for an optional dependency.
        return str(fault["error"])
    if step.strictness == OPTIONAL and not fault["callers"]:
        # No installed code failed: a script that is not the program asks for a name that is gone.
        return str(fault["error"])
    return None


def _is_an_extra(module: str, callers: list[str]) -> bool:
    """Return whether one of the calling packages has an extra that looks like `module`."""
    extras = (name for caller in callers for name in installed()[caller].optional_requirements())
    return any(canonical(module) in name for name in extras)
