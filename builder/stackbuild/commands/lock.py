"""The `lock` command: writes, verifies or previews a stack's lock."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.arguments import as_tuple
from stackbuild.check.checked import check_stack
from stackbuild.check.lock_inputs import changed_inputs
from stackbuild.check.locked import LockedStack
from stackbuild.findings import BadInput, Fault, Finding, StackbuildError, Unavailable, error, note
from stackbuild.lockfile.changes import Change, changes_between
from stackbuild.lockfile.model import Lock, Repair, read_lock
from stackbuild.progress import Progress
from stackbuild.resolve.locker import ensure_lock, licence_in, load_lock
from stackbuild.settings import Settings
from stackbuild.stack.matrix import with_variants
from stackbuild.workspace import open_workspace

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class LockPreview:
    """What locking a stack would change."""

    # The path of the lock file, which may not exist yet.
    path: Path
    # The lock that would be written.
    lock: Lock
    # Whether the file would change. A newer Debian snapshot date alone changes no package.
    would_change: bool
    # Each locked setting that would change, with its present and its new value.
    inputs: dict[str, tuple[Any, Any]]
    # The packages that would be added, removed or changed, by platform.
    changes: dict[str, tuple[Change, ...]]
    added_repairs: tuple[Repair, ...]
    removed_repairs: tuple[Repair, ...]
    findings: tuple[Finding, ...]


def lock_stack(
    stack: str | Path,
    *,
    update: bool | str | Collection[str] = False,
    check: bool = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> LockedStack:
    """Write the stack's lock, which pins every file of the image by its hash.

    A lock that is up to date is not changed, and an outdated one keeps the pins that still fit.

    - `update` moves packages to their newest versions: all if it is True, or else those named.
    - `check` writes nothing, and raises `Fault` if the lock is missing or outdated. It cannot be
      used with `update`.
    - `accept_eula` is as for `build_stacks`.

    Raises `Fault` if the pins do not fit together or cannot be resolved, and `Unavailable` if a
    package index cannot be reached.
    """
    if check and update:
        raise BadInput(error("usage", "`check` cannot be used with `update`", "pass only one"))
    names = update if isinstance(update, bool) else as_tuple(update)
    with open_workspace(settings, progress) as workspace:
        checked = check_stack(stack).or_raise()
        if check:
            return load_lock(workspace, checked)
        return ensure_lock(workspace, checked, licence_in(workspace, accept_eula), update=names)


def lock_stacks(
    stacks: str | Path | Iterable[str | Path],
    *,
    update: bool | str | Collection[str] = False,
    check: bool = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> tuple[LockedStack, ...]:
    """Lock several stacks, and every variant of a stack that has a `matrix`, as `lock_stack` does.

    A stack that fails does not stop the others. The error that is raised at the end has the
    findings of all.
    """

    def lock_one(stack: str | Path) -> LockedStack:
        return lock_stack(
            stack,
            update=update,
            check=check,
            accept_eula=accept_eula,
            settings=settings,
            progress=progress,
        )

    return _for_each_stack(stacks, lock_one)


def preview_locks(
    stacks: str | Path | Iterable[str | Path],
    *,
    update: bool | str | Collection[str] = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> tuple[LockPreview, ...]:
    """Report what `lock_stacks` would change with these arguments, and write no lock.

    With `update`, the changes are the packages that have newer versions. It raises what
    `lock_stacks` raises, but accepts a shipped stack.
    """
    names = update if isinstance(update, bool) else as_tuple(update)

    def preview_one(stack: str | Path) -> LockPreview:
        with open_workspace(settings, progress) as workspace:
            checked, licence = check_stack(stack).or_raise(), licence_in(workspace, accept_eula)
            locked = ensure_lock(workspace, checked, licence, update=names, dry_run=True)
            return _preview(read_lock(locked.path) if locked.path.exists() else None, locked)

    return _for_each_stack(stacks, preview_one)


def _preview(old: Lock | None, locked: LockedStack) -> LockPreview:
    new, old_parts = locked.lock, old.platforms if old else {}
    keys = changed_inputs(old, new.inputs) if old else ()
    repairs_before, repairs_after = (old.repairs or ()) if old else (), new.repairs or ()
    return LockPreview(
        path=locked.path,
        lock=new,
        would_change=new != old,
        inputs={key: (old.inputs.get(key), new.inputs.get(key)) for key in keys} if old else {},
        changes={
            platform: tuple(changes_between(old_parts.get(platform), new.platforms.get(platform)))
            for platform in {**old_parts, **new.platforms}
        },
        added_repairs=tuple(one for one in repairs_after if one not in repairs_before),
        removed_repairs=tuple(one for one in repairs_before if one not in repairs_after),
        # That note says that versions have changed, and `changes` lists them anyway.
        findings=tuple(one for one in locked.findings if one.code != "pins-moved"),
    )


def _for_each_stack(
    stacks: str | Path | Iterable[str | Path], action: Callable[[str | Path], _Result]
) -> tuple[_Result, ...]:
    """Apply `action` to each stack and variant, and raise their errors together at the end."""
    references = list(with_variants([stacks] if isinstance(stacks, str | Path) else stacks))
    results, failures, findings = [], [], list[Finding]()
    for reference in references:
        try:
            results.append(action(reference))
        except StackbuildError as failure:
            if len(references) == 1:
                raise
            failures.append(failure)
            findings += (
                replace(one, message=f"{reference}: {one.message}") for one in failure.findings
            )
    if failures:
        changed = (one for one in results if isinstance(one, LockedStack) and one.changed)
        written = (note("locked", f"wrote {one.path}") for one in changed)
        kind = next(
            one
            for one in (Fault, BadInput, Unavailable)
            if any(isinstance(failure, one) for failure in failures)
        )
        raise kind(*written, *findings)
    return tuple(results)
