"""Finds a stack's lock, and writes a new one if it is missing or outdated."""

from __future__ import annotations

from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent, Licence
from stackbuild.check.checked import CheckedStack
from stackbuild.check.lock_inputs import why_outdated
from stackbuild.check.locked import LockedStack
from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, Fault, error
from stackbuild.lockfile.model import read_lock
from stackbuild.resolve.previous import Update
from stackbuild.stack.discovery import is_installed
from stackbuild.stack.file import StackFile
from stackbuild.workspace import Workspace


def licence_in(workspace: Workspace, consent: Consent) -> Licence:
    """Return the licence, accepted by the `accept_eula` setting or else subject to `consent`."""
    return Licence(workspace.settings.accept_eula or consent)


def load_lock(workspace: Workspace, checked: CheckedStack) -> LockedStack:
    """Read the stack's lock. Raises `Fault` if it is missing or outdated."""
    path, fix = lock_path_of(workspace, checked.file), f"run `stackbuild lock {checked.file.path}`"
    if not path.exists():
        raise Fault(error("lock-missing", f"there is no lock at {path}", fix))
    lock = read_lock(path)
    if reasons := why_outdated(lock, checked):
        message = f"the stack has changed since it was locked: {', '.join(reasons)}"
        raise Fault(error("lock-outdated", message, fix, str(path)))
    locked = LockedStack.of(checked, lock, path)
    locked.checked.or_raise()
    return locked


def ensure_lock(
    workspace: Workspace,
    checked: CheckedStack,
    licence: Licence,
    *,
    update: Update = False,
    dry_run: bool = False,
) -> LockedStack:
    """Return the stack's lock, after resolving and writing it if necessary.

    It is resolved if it is missing or outdated, or if `update` asks for newer packages. With
    `dry_run`, the new lock is returned but not written.
    """
    path = lock_path_of(workspace, checked.file)
    previous = read_lock(path) if path.exists() else None
    if previous and not update and not why_outdated(previous, checked):
        locked = LockedStack.of(checked, previous, path)
        # A framework that the lock chose may no longer fit the stack's GPUs or driver.
        if locked.checked.fits:
            return locked
    if not dry_run:
        require_writable(checked, path)
    # Imported here, since the resolvers are slow to load and most builds need none of them.
    from stackbuild.resolve.conda import CondaResolver
    from stackbuild.resolve.repairs import resolve_keeping_repairs

    conda = CondaResolver(workspace)
    lock, found = resolve_keeping_repairs(workspace, checked, licence, previous, update, conda)
    is_written = lock != previous and not dry_run
    if is_written:
        write_atomically(path, lock.as_bytes())
    return LockedStack.of(checked, lock, path, changed=is_written, found=found)


def require_writable(checked: CheckedStack, path: Path) -> None:
    """Raise `BadInput` if the lock at `path` is part of the installed stackbuild."""
    if is_installed(path):
        fix = f"create your own stack: `stackbuild init NAME --from {checked.stack.name}`"
        raise BadInput(error("shipped-lock", "the lock of a shipped stack cannot be changed", fix))


def lock_path_of(workspace: Workspace, file: StackFile) -> Path:
    """Return where the lock is kept. That of a shipped stack without one goes into the cache."""
    if is_installed(file.path) and not file.lock_path.exists():
        return workspace.cache.directory("locks") / file.lock_path.name
    return file.lock_path
