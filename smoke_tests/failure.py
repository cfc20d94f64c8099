"""Defines the exceptions that checks raise."""

from __future__ import annotations

import contextlib
from typing import Iterator


class Failed(Exception):
    """A check found a problem, which the exception's message describes."""


class NoKernel(Exception):
    """A healthy device or build has no fused kernel, for the reason in the message."""


@contextlib.contextmanager
def optional_kernel() -> Iterator[None]:
    """Turn an error into `NoKernel`, for a kernel that only some devices and builds have.

    Frameworks have no particular exception for that. A wrong result still fails the check.
    """
    try:
        yield
    except (Failed, NoKernel):
        raise
    except Exception as cause:
        first_line = (str(cause).strip().splitlines() or [""])[0]
        raise NoKernel(f"{type(cause).__name__}: {first_line[:200]}") from cause
