"""The `lock` command: writes or verifies a stack's lock."""

from __future__ import annotations

from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.check.checked import check_stack
from stackbuild.check.locked import Locked
from stackbuild.progress import Progress
from stackbuild.resolve.locker import ensure_lock, licence_in
from stackbuild.resolve.resolution import Update
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace


def lock_stack(
    stack: str | Path,
    *,
    update: Update = False,
    check: bool = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Locked:
    """Write the stack's lock. With `check`, raise `Fault` if it is missing or outdated instead."""
    with open_workspace(settings, progress) as workspace:
        checked, licence = check_stack(stack).or_raise(), licence_in(workspace, accept_eula)
        return ensure_lock(workspace, checked, licence, update=update, frozen=check)
