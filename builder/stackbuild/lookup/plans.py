"""Turns STACK arguments into plans: checks the stacks, locks them, and picks platforms."""

from __future__ import annotations

import functools
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.bundle.plans import bundled_plans
from stackbuild.bundle.reader import open_bundle
from stackbuild.check.checked import CheckedStack, check_all
from stackbuild.check.locked import LockedStack
from stackbuild.check.waivers import accepted
from stackbuild.copies.rules import content_findings
from stackbuild.copies.scan import LocalFiles
from stackbuild.fileio import sha256_of_file, sha256_of_json
from stackbuild.findings import BadInput, Finding, error, note
from stackbuild.plan.model import Plan
from stackbuild.plan.planner import choose_platforms, make_plan
from stackbuild.resolve.locker import ensure_lock, licence_in, load_lock
from stackbuild.stack.matrix import with_variants
from stackbuild.workspace import Workspace

_REMEMBERED_BYTES = 16 << 20
_COARSEST_CLOCK_SECONDS = 2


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
        else:
            result = (
                load_lock(workspace, checked)
                if locked
                else ensure_lock(workspace, checked, licence)
            )
            planned, found = plans_of(workspace, result, platform), list(result.findings)
            if result.changed:
                found.append(note("locked", f"wrote {result.path}; keep it beside the stack file"))
        plans += planned
        findings += [*found, *_file_findings(checked, planned[0])]
    if installs and any(plan.lock.cann for plan in plans):
        licence.require()
    return list({plan.build_id: plan for plan in plans}.values()), findings


def plans_of(workspace: Workspace, locked: LockedStack, platform: str | None) -> list[Plan]:
    """Plan a locked stack for each platform that `platform` asks for."""
    local = LocalFiles(functools.partial(_remembered_hash, workspace), workspace.cache.root)
    return [make_plan(locked, chosen, local=local) for chosen in choose_platforms(locked, platform)]


def _remembered_hash(workspace: Workspace, path: Path) -> str:
    """Return a file's sha256. A large file is read only if it has changed since the last time."""
    status = path.stat()
    if status.st_size < _REMEMBERED_BYTES:
        return sha256_of_file(path)
    stamp = [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    key = sha256_of_json(stamp)
    if not (sha256 := workspace.cache.recall("file-hashes", key)):
        with workspace.task(f"read {path}"):
            sha256 = sha256_of_file(path)
        # A change in the same tick of the file system's clock would leave the times as they are.
        if time.time() - status.st_ctime > _COARSEST_CLOCK_SECONDS:
            with suppress(OSError):
                workspace.cache.remember("file-hashes", key, sha256)
    return str(sha256)


def _file_findings(checked: CheckedStack, plan: Plan) -> list[Finding]:
    """Judge the stack's local files, which are the same on every platform. Raises `Fault`."""
    found = [*plan.copies.findings, *content_findings(checked.file, plan.copies.files)]
    return accepted(found, checked.stack.waive)


def only_plan(plans: Sequence[Plan]) -> Plan:
    """Return the single plan. Raises `BadInput` if several platforms were requested."""
    if len(plans) > 1:
        message = "this command works on one platform at a time"
        raise BadInput(
            error("usage", message, f"name one, such as {plans[0].platform}", "--platform")
        )
    return plans[0]
