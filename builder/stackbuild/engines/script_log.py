"""Reads the findings that a script reports in its log, as lines of JSON."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import replace

from stackbuild.findings import Fault, Finding
from stackbuild.runtime.interface import last_lines

# A container engine may prefix each line with a step number and a time.
_REPORT = re.compile(rb"^.{0,30}?stackbuild-finding: (\{.*\})\r?$", re.MULTILINE)


def reported_in(log: bytes) -> list[Finding]:
    """Return the errors and warnings that a script reported in `log`, without duplicates."""
    findings = []
    for text in _REPORT.findall(log):
        with suppress(ValueError, TypeError):
            finding = Finding(**json.loads(text))
            if finding.severity in ("error", "warning"):
                findings.append(finding)
    return list(dict.fromkeys(findings))


def script_fault(fallback: Finding, log: bytes, footer: str = "") -> Fault:
    """Return the error for a failed script, with the end of its log as the detail.

    It is the first error that the script reported, or `fallback` if it reported none.
    """
    errors = (finding for finding in reported_in(log) if finding.severity == "error")
    detail = last_lines(_REPORT.sub(b"", log), 40) + footer
    return Fault(replace(next(errors, fallback), detail=detail))
