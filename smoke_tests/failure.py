"""Defines how a check ends, other than by returning a summary."""

from __future__ import annotations

from typing import Any, NamedTuple


class Failed(Exception):
    """A check found a problem, which the exception's message describes."""


class Report(NamedTuple):
    """The result of a check that has more to say than a summary."""

    passed: bool
    summary: str
    # Further keys of the check's entry in the report.
    details: dict[str, Any]
