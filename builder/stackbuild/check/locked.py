"""A checked stack together with its lock."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackbuild.check.checked import Checked
from stackbuild.findings import Finding
from stackbuild.lockfile.model import Lock


@dataclass(frozen=True)
class Locked:
    checked: Checked
    lock: Lock
    path: Path
    changed: bool
    findings: tuple[Finding, ...]
