"""Defines how a check ends, other than by returning a summary."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, NamedTuple


class Failed(Exception):
    """A check found a problem, which the exception's message describes."""


class Report(NamedTuple):
    """The result of a check that has more to say than a summary."""

    passed: bool
    summary: str
    # Further keys of the check's entry in the report.
    details: dict[str, Any]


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
