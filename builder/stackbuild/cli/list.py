"""The arguments and output of `list`."""

from __future__ import annotations

import click

from stackbuild.cli import options as shared
from stackbuild.cli.reporting import CommandResult, reports, table


@click.command("list")
@click.option("--framework", metavar="NAME", help="Only the stacks for this framework.")
@click.option("--device", type=shared.DEVICE, help="Only the stacks for this kind of device.")
@reports()
def list_command(framework: str | None, device: str | None) -> CommandResult:
    """List the shipped stacks and those under ./stacks."""
    from stackbuild.commands.list import list_stacks
    from stackbuild.stack.discovery import is_shipped

    listing = list_stacks(framework=framework, device=device)
    rows, items = [("NAME", "PYTHON", "PLATFORMS", "DESCRIPTION")], []
    for name, file in listing.stacks.items():
        stack = file.stack
        platforms = ", ".join(text.removeprefix("linux/") for text in stack.platforms)
        about = stack.description or str(stack.framework)
        rows.append((name, stack.python, platforms or "the host's", " ".join(about.split())))
        items.append(
            {
                "name": name,
                "path": str(file.path),
                "shipped": is_shipped(file.path),
                "locked": file.lock_path.exists(),
                "description": stack.description,
                "framework": stack.framework.model_dump(),
                "device": stack.device,
                "python": stack.python,
                "platforms": stack.platforms,
            }
        )
    return CommandResult(
        table(rows) if items else "no stack matches", {"stacks": items}, listing.findings
    )
