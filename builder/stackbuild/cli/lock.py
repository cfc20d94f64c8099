"""The arguments and output of `lock`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.cli.completion import STACK
from stackbuild.cli.consent import accept_eula
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports

if TYPE_CHECKING:
    from stackbuild.check.locked import LockedStack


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
@accept_eula
@reports()
def lock_command(
    stack: tuple[str, ...], update: tuple[str, ...], check: bool, accept_eula: Consent
) -> CommandResult:
    """Write the lock of each STACK, which pins every file by its hash.

    Existing pins are kept where they still fit, unless --update is given.
    """
    from stackbuild.commands.lock import lock_stacks

    if update and check:
        raise click.UsageError("--update cannot be used with --check")
    results = lock_stacks(
        stack,
        update="" in update or update,
        check=check,
        accept_eula=accept_eula,
        progress=shown_progress(),
    )
    items = [
        {"path": str(one.path), "changed": one.changed, "platforms": [*one.lock.platforms]}
        for one in results
    ]
    data = {**(items[0] if len(items) == 1 else {}), "locks": items}
    findings = dict.fromkeys(finding for result in results for finding in result.findings)
    return CommandResult("\n".join(map(_summary, results)), data, list(findings))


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
