"""A checked stack together with its lock."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackbuild.check.checked import CheckedStack
from stackbuild.findings import Finding
from stackbuild.lockfile.model import Lock


@dataclass(frozen=True)
class LockedStack:
    checked: CheckedStack
    lock: Lock
    path: Path
    changed: bool
    findings: tuple[Finding, ...]
