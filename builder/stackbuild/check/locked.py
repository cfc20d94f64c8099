"""A checked stack together with its lock."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stackbuild.check.checked import CheckedStack
from stackbuild.check.cpu_build import unwanted_cuda_builds
from stackbuild.check.lock_inputs import why_outdated
from stackbuild.check.waivers import with_waivers
from stackbuild.findings import Finding
from stackbuild.lockfile.model import Lock, read_lock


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

    @classmethod
    def of(
        cls,
        checked: CheckedStack,
        lock: Lock,
        path: Path,
        *,
        changed: bool = False,
        found: Iterable[Finding] = (),
    ) -> LockedStack:
        """Pair a stack with its lock, which tells the framework if the stack leaves that open."""
        checked = checked.with_framework(lock.framework) if lock.framework else checked
        of_lock = with_waivers(unwanted_cuda_builds(checked, lock), checked.stack.waive)
        findings = dict.fromkeys((*checked.findings, *found, *of_lock))
        return cls(checked, lock, path, changed, tuple(findings))


def as_locked(checked: CheckedStack) -> CheckedStack:
    """Return the stack with the framework that its current lock chose, if it leaves that open."""
    path = checked.file.lock_path
    if checked.stack.framework.is_exact or not path.exists():
        return checked
    lock = read_lock(path)
    return checked if why_outdated(lock, checked) else LockedStack.of(checked, lock, path).checked
