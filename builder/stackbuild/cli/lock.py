"""The arguments and output of `lock`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.cli.completion import STACK
from stackbuild.cli.consent import accept_eula
from stackbuild.cli.diff import change_row
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports, table

if TYPE_CHECKING:
    from stackbuild.check.locked import LockedStack
    from stackbuild.commands.lock import LockPreview
    from stackbuild.findings import Finding


@click.command()
@click.argument("stack", type=STACK, nargs=-1, required=True)
@click.option(
    "--update",
    metavar="[NAME]",
    multiple=True,
    is_flag=False,
    flag_value="",
    help="Update all packages, or only NAME, to the newest versions. May be repeated.",
)
@click.option(
    "--check", is_flag=True, help="Only check that the lock is up to date; write nothing."
)
@click.option("--dry-run", is_flag=True, help="Only show what would change; write nothing.")
@accept_eula
@reports()
def lock_command(
    stack: tuple[str, ...],
    update: tuple[str, ...],
    check: bool,
    dry_run: bool,
    accept_eula: Consent,
) -> CommandResult:
    """Write the lock of each STACK, which pins every file by its hash.

    Existing pins are kept where they still fit, unless --update is given. --update --dry-run
    lists the packages that have newer versions.
    """
    from stackbuild.commands.lock import lock_stacks, preview_locks

    if update and check:
        raise click.UsageError("--update cannot be used with --check")
    if dry_run and check:
        raise click.UsageError("--dry-run cannot be used with --check, which writes nothing either")
    wanted, progress = "" in update or update, shown_progress()
    if dry_run:
        previews = preview_locks(stack, update=wanted, accept_eula=accept_eula, progress=progress)
        findings = [finding for preview in previews for finding in preview.findings]
        return _result([*map(_preview_text, previews)], [*map(_preview_json, previews)], findings)
    results = lock_stacks(
        stack, update=wanted, check=check, accept_eula=accept_eula, progress=progress
    )
    items = [
        {"path": str(one.path), "changed": one.changed, "platforms": [*one.lock.platforms]}
        for one in results
    ]
    findings = [finding for result in results for finding in result.findings]
    return _result([*map(_summary, results)], items, findings)


def _result(
    texts: Sequence[str], items: Sequence[dict[str, object]], findings: Sequence[Finding]
) -> CommandResult:
    data = {**(items[0] if len(items) == 1 else {}), "locks": items}
    return CommandResult("\n".join(texts), data, list(dict.fromkeys(findings)))


def _preview_json(preview: LockPreview) -> dict[str, object]:
    return {
        "path": str(preview.path),
        "changed": False,
        "platforms": [*preview.lock.platforms],
        "would_change": preview.would_change,
        "inputs": [{"key": key, "before": a, "after": b} for key, (a, b) in preview.inputs.items()],
        "changes": [
            {"platform": platform, **asdict(change)}
            for platform, changes in preview.changes.items()
            for change in changes
        ],
        "repairs": {
            "added": [repair.model_dump() for repair in preview.added_repairs],
            "removed": [repair.model_dump() for repair in preview.removed_repairs],
        },
    }


def _preview_text(preview: LockPreview) -> str:
    if not preview.would_change:
        return f"{preview.path} is up to date"
    lines = [f"would write {preview.path}"]
    for key, values in preview.inputs.items():
        before, after = ("none" if value is None else json.dumps(value) for value in values)
        lines.append(f"{key}: {before} -> {after}")
    lines += [f"repair added: {one}, for {one.cures}" for one in preview.added_repairs]
    lines += [f"repair removed: {one}, for {one.cures}" for one in preview.removed_repairs]
    for platform, changes in preview.changes.items():
        lines += [platform, table([*map(change_row, changes)]) or "  no package differs"]
    return "\n".join(lines)


def _summary(result: LockedStack) -> str:
    lines = [f"wrote {result.path}" if result.changed else f"{result.path} is up to date"]
    for platform, part in result.lock.platforms.items():
        counts = f"{len(part.wheels)} wheels, {len(part.conda)} conda packages"
        lines.append(f"  {platform}: {counts}, {len(part.installed_debs)} Debian packages")
        if base := part.base:
            lines.append(f"    on {base.image} ({base.system}), {base.digest}")
        if cuda := part.cuda:
            versions = {"CUDA": cuda.version, "cuDNN": cuda.cudnn, "NCCL": cuda.nccl}
            lines.append("    " + ", ".join(f"{name} {v}" for name, v in versions.items() if v))
    return "\n".join(lines)
