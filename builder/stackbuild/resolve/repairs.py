"""Carries a lock's repairs over into a new lock, until they are no longer needed."""

from __future__ import annotations

from dataclasses import replace

from stackbuild.accelerators.ascend.licence import Licence
from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import contradicts
from stackbuild.findings import Fault, Finding, warning
from stackbuild.lockfile.model import Lock, Repair
from stackbuild.resolve.conda import CondaResolver
from stackbuild.resolve.previous import Update, inherited_lock
from stackbuild.resolve.resolution import resolve_stack
from stackbuild.workspace import Workspace


def resolve_keeping_repairs(
    workspace: Workspace,
    checked: CheckedStack,
    licence: Licence,
    own: Lock | None,
    update: Update,
    conda: CondaResolver,
) -> tuple[Lock, list[Finding]]:
    """Resolve the stack with those repairs of its earlier lock that are still needed."""
    earlier = own or inherited_lock(checked)
    repairs = (earlier.repairs or ()) if earlier else ()
    pins = checked.stack.pins()
    dropped = {
        repair: "the stack's own pin contradicts it"
        for repair in repairs
        if repair.kind == "constraint" and any(contradicts(pin, repair.requirement) for pin in pins)
    }
    while True:
        kept = tuple(repair for repair in repairs if repair not in dropped)
        bounds = [repair for repair in kept if repair.kind == "constraint"]
        try:
            lock, findings = resolve_stack(
                workspace, replace(checked, repairs=kept), licence, own, update, conda
            )
        except Fault:
            if not bounds:
                raise
            dropped |= dict.fromkeys(bounds, "the stack cannot be resolved with it")
            continue
        outdated = {repair: reason for repair in kept if (reason := _why_not_needed(repair, lock))}
        if not outdated:
            return lock, [*findings, *map(_dropped_finding, dropped.items())]
        dropped |= outdated


def _why_not_needed(repair: Repair, lock: Lock) -> str | None:
    for name, version in repair.needed_by.items():
        if all(part.wheel_versions.get(name) != version for part in lock.platforms.values()):
            return f"it was made for {name} {version}, which is no longer in the lock"
    return None


def _dropped_finding(dropped: tuple[Repair, str]) -> Finding:
    repair, reason = dropped
    fix = "run `stackbuild build --repair`, which repairs the lock again if that is still needed"
    detail = f"It cured: {repair.cures}"
    return warning(
        "repair-dropped", f"the repair {repair} is dropped: {reason}", fix, detail=detail
    )
