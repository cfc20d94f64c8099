"""The arguments and output of `init`."""

from __future__ import annotations

import shlex

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("name", default="my-stack")
@click.option("--from", "example", metavar="STACK", type=STACK, help="Extend this stack.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@reports()
def init_command(name: str, example: str | None, force: bool) -> CommandResult:
    """Write a new stack file to start from.

    The file is stacks/NAME.yaml, or NAME itself if that ends in .yaml.
    """
    from stackbuild.commands.init import init_stack

    path = init_stack(name, example=example, force=force)
    text = f"wrote {path}\nnext: edit it, then run `stackbuild build {shlex.quote(str(path))}`"
    return CommandResult(text, {"path": str(path)})
