"""Turns STACK arguments into plans: checks the stacks, locks them, and picks platforms."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.bundle.plans import bundled_plans
from stackbuild.bundle.reader import open_bundle
from stackbuild.check.checked import check_all
from stackbuild.findings import BadInput, Finding, error, note
from stackbuild.plan.model import Plan
from stackbuild.plan.planner import choose_platforms, make_plan
from stackbuild.plan.steps import FilesStep
from stackbuild.plan.user_files import windows_scripts
from stackbuild.resolve.locker import ensure_lock, licence_in, load_lock
from stackbuild.stack.matrix import with_variants
from stackbuild.workspace import Workspace


def plans_for(
    workspace: Workspace,
    stacks: Sequence[str | Path],
    platform: str | None,
    *,
    locked: bool,
    accept_eula: Consent,
    installs: bool = True,
) -> tuple[list[Plan], list[Finding]]:
    """Return a plan for each stack or bundle and each platform, and the findings.

    All stacks are checked first. A missing or outdated lock is then written, or with `locked`
    raises `Fault`. `installs` is false if the caller will not fetch or install CANN, so that
    Huawei's licence need not be accepted.
    """
    plans: list[Plan] = []
    findings: list[Finding] = []
    stacks = list(with_variants(stacks))
    bundles = [open_bundle(workspace, stack) for stack in stacks]
    files = [b.stack_file if b else stack for b, stack in zip(bundles, stacks, strict=True)]
    all_checked = check_all(files).or_raise().stacks
    licence = licence_in(workspace, accept_eula)
    if installs and any(checked.accelerator.needs_licence for checked in all_checked):
        licence.require()
    for bundle, checked in zip(bundles, all_checked, strict=True):
        if bundle:
            planned, found = bundled_plans(bundle, checked, platform)
            plans += planned
            findings += found
            continue
        result = (
            load_lock(workspace, checked) if locked else ensure_lock(workspace, checked, licence)
        )
        findings += result.findings
        if result.changed:
            findings.append(note("locked", f"wrote {result.path}; keep it beside the stack file"))
        plans += [make_plan(result, chosen) for chosen in choose_platforms(result, platform)]
    if installs and any(plan.lock.cann for plan in plans):
        licence.require()
    for step in (step for plan in plans for step in plan.steps_of(FilesStep)):
        findings += windows_scripts(step.copies)
    return list({plan.build_id: plan for plan in plans}.values()), findings


def only_plan(plans: Sequence[Plan]) -> Plan:
    """Return the single plan. Raises `BadInput` if several platforms were requested."""
    if len(plans) > 1:
        message = "this command works on one platform at a time"
        raise BadInput(
            error("usage", message, f"name one, such as {plans[0].platform}", "--platform")
        )
    return plans[0]
