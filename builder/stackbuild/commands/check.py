"""The `check` command: reports whether the pins of stack files fit together."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from stackbuild.check.checked import CheckReport, check_all


def check_stacks(stacks: str | Path | Iterable[str | Path]) -> CheckReport:
    """Check whether the pins of each stack fit together, without using the network.

    A mismatch is a finding in the report. A file that is not a valid stack raises `BadInput`.
    """
    return check_all([stacks] if isinstance(stacks, str | Path) else stacks)
