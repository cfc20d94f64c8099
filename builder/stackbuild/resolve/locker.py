"""`lock`: finds a stack's lock, and writes it anew if it is missing or outdated."""

from __future__ import annotations

from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent, Licence
from stackbuild.check.checked import Checked
from stackbuild.check.lock_inputs import why_outdated
from stackbuild.check.locked import Locked
from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, Fault, error
from stackbuild.lockfile.model import read_lock
from stackbuild.resolve.resolution import Resolution, Update
from stackbuild.stack.discovery import is_installed
from stackbuild.stack.loader import StackFile
from stackbuild.workspace import Workspace


def licence_in(workspace: Workspace, consent: Consent) -> Licence:
    return Licence(workspace.settings.accept_eula or consent)


def ensure_lock(
    workspace: Workspace,
    checked: Checked,
    licence: Licence,
    *,
    update: Update = False,
    frozen: bool = False,
) -> Locked:
    file = checked.file
    path = _lock_path(workspace, file)
    previous = read_lock(path) if path.exists() else None
    reasons = why_outdated(previous, checked) if previous else []
    if previous and not reasons and not update:
        return Locked(checked, previous, path, False, checked.findings)
    if frozen:
        fix = f"run `stackbuild lock {file.path}`"
        if previous is None:
            raise Fault(error("lock-missing", f"there is no lock at {path}", fix))
        message = f"the stack has changed since it was locked: {', '.join(reasons)}"
        raise Fault(error("lock-outdated", message, fix, str(path)))
    if is_installed(path):
        fix = f"make your own: `stackbuild init NAME --from {file.stack.name}`"
        raise BadInput(error("shipped-lock", "the lock of a shipped stack cannot be changed", fix))

    resolution = Resolution(workspace, checked, licence, previous, update)
    lock = resolution.run()
    if lock != previous:
        write_atomically(path, lock.as_bytes())
    findings = dict.fromkeys((*checked.findings, *resolution.findings))
    return Locked(checked, lock, path, lock != previous, tuple(findings))


def _lock_path(workspace: Workspace, file: StackFile) -> Path:
    if is_installed(file.path) and not file.lock_path.exists():
        return workspace.cache.folder("locks") / file.lock_path.name
    return file.lock_path
