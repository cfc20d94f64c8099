"""A checked stack together with its lock."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackbuild.check.checked import CheckedStack
from stackbuild.findings import Finding
from stackbuild.lockfile.model import Lock


@dataclass(frozen=True)
class LockedStack:
    """A checked stack together with its lock."""

    checked: CheckedStack
    lock: Lock
    # The path of the lock file.
    path: Path
    # Whether this call created or changed the lock file.
    changed: bool
    # The findings of `check`, followed by those of locking.
    findings: tuple[Finding, ...]
