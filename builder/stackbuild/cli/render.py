"""The arguments and output of `render`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from stackbuild.cli import options as shared
from stackbuild.cli.completion import STACK
from stackbuild.cli.consent import accept_eula
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("stack", type=STACK)
@click.option(
    "-o", "--output", "folder", type=shared.PATH, required=True, help="The directory to write to."
)
@click.option(
    "--dockerfile-only", is_flag=True, help="Do not write the build context or download its files."
)
@click.option(
    "--force",
    is_flag=True,
    help="Also replace files that were edited, or that stackbuild did not write.",
)
@shared.platform
@shared.offline
@shared.locked
@accept_eula
@reports()
def render_command(stack: str, folder: Path, **options: Any) -> CommandResult:
    """Write a Dockerfile and its build context.

    Building them needs no network.
    """
    from stackbuild.commands.render import render_stack

    result = render_stack(stack, folder, progress=shown_progress(), **options)
    path = result.dockerfile
    return CommandResult(f"wrote {path}", {"dockerfile": str(path)}, result.findings)
