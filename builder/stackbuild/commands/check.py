"""The `check` command: reports whether the pins of stack files fit together."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from stackbuild.check.checked import CheckReport, check_stack
from stackbuild.findings import BadInput, Finding


def check_stacks(stacks: Iterable[str | Path]) -> CheckReport:
    """Do the pins fit together? If a file is not valid, raises `BadInput` with all findings."""
    checked, problems = [], list[Finding]()
    for stack in stacks:
        try:
            checked.append(check_stack(stack))
        except BadInput as failure:
            problems += failure.findings
    report = CheckReport(tuple(checked))
    if problems:
        raise BadInput(*problems, *report.findings)
    return report
