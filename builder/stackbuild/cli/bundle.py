"""The arguments and output of `bundle`."""

from __future__ import annotations

from typing import Any

import click

from stackbuild.cli import options as shared
from stackbuild.cli.completion import STACK
from stackbuild.cli.consent import accept_eula
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports
from stackbuild.fileio import human_size


@click.command()
@click.argument("stack", type=STACK)
@click.option("-o", "--output", type=shared.PATH, help="The file to write. Default: NAME.bundle.")
@click.option("--platform", metavar="P", help="linux/amd64, linux/arm64 or all.")
@shared.offline
@shared.locked
@accept_eula
@reports()
def bundle_command(stack: str, **options: Any) -> CommandResult:
    """Pack a stack and all its inputs into one file.

    The file builds without a network: stackbuild build NAME.bundle
    """
    from stackbuild.commands.bundle import bundle_stack

    made = bundle_stack(stack, progress=shown_progress(), **options)
    lines = [
        f"wrote {made.path} for {', '.join(made.platforms)}",
        f"  sha256  {made.sha256}",
        f"  size    {human_size(made.size)}",
    ]
    data = {
        "bundle": str(made.path),
        "name": made.name,
        "platforms": list(made.platforms),
        "size": made.size,
        "sha256": made.sha256,
    }
    return CommandResult("\n".join(lines), data, made.findings)
