"""The `lock` command: writes or verifies a stack's lock."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.arguments import as_tuple
from stackbuild.check.checked import check_stack
from stackbuild.check.locked import LockedStack
from stackbuild.findings import BadInput, Fault, Finding, StackbuildError, Unavailable, error, note
from stackbuild.progress import Progress
from stackbuild.resolve.locker import ensure_lock, licence_in, load_lock
from stackbuild.settings import Settings
from stackbuild.stack.matrix import with_variants
from stackbuild.workspace import open_workspace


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
    references = list(with_variants([stacks] if isinstance(stacks, str | Path) else stacks))
    results, failures, findings = [], [], list[Finding]()
    for reference in references:
        try:
            results.append(
                lock_stack(
                    reference,
                    update=update,
                    check=check,
                    accept_eula=accept_eula,
                    settings=settings,
                    progress=progress,
                )
            )
        except StackbuildError as failure:
            if len(references) == 1:
                raise
            failures.append(failure)
            findings += (
                replace(one, message=f"{reference}: {one.message}") for one in failure.findings
            )
    if failures:
        written = (note("locked", f"wrote {one.path}") for one in results if one.changed)
        kind = next(
            one
            for one in (Fault, BadInput, Unavailable)
            if any(isinstance(failure, one) for failure in failures)
        )
        raise kind(*written, *findings)
    return tuple(results)
