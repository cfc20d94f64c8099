"""The `check` command: reports whether the pins of stack files fit together."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from stackbuild.check.checked import CheckReport, check_all
from stackbuild.check.locked import as_locked


def check_stacks(stacks: str | Path | Iterable[str | Path]) -> CheckReport:
    """Check whether the pins of each stack fit together, without using the network.

    If a stack leaves its framework or version open, the one in its lock is checked.

    A mismatch is a finding in the report. A file that is not a valid stack raises `BadInput`.
    """
    report = check_all([stacks] if isinstance(stacks, str | Path) else stacks)
    return CheckReport(tuple(map(as_locked, report.stacks)))
