"""The arguments and output of `check`."""

from __future__ import annotations

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("stacks", metavar="STACK...", nargs=-1, required=True, type=STACK)
@reports()
def check_command(stacks: tuple[str, ...]) -> CommandResult:
    """Check that the pins of each STACK fit together.

    This needs no network.
    """
    from stackbuild.commands.check import check_stacks

    report = check_stacks(stacks)
    fitting = [f"{checked.stack.name}: ok" for checked in report.stacks if checked.fits]
    items = [{"name": checked.stack.name, "fits": checked.fits} for checked in report.stacks]
    return CommandResult("\n".join(fitting), {"stacks": items}, report.findings)
