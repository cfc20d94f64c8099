"""The arguments and output of `propose`."""

from __future__ import annotations

from pathlib import Path

import click

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.cli import options as shared
from stackbuild.cli.completion import STACK
from stackbuild.cli.consent import accept_eula
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("stacks", metavar="[STACK]...", nargs=-1, type=STACK)
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    help="Write the Markdown to this file instead of printing it.",
)
@accept_eula
@click.option(
    "--github", is_flag=True, help="In GitHub Actions: write the step's outputs and summary."
)
@reports()
def propose_command(
    stacks: tuple[str, ...], output: Path | None, accept_eula: Consent, github: bool
) -> CommandResult:
    """Update the locks, and describe the changes.

    The description is Markdown, for a pull request. By default, it takes the stacks under ./stacks.
    """
    from stackbuild.ci.github import write_results
    from stackbuild.commands.propose import propose_updates

    result = propose_updates(
        *stacks, output=output, accept_eula=accept_eula, progress=shown_progress()
    )
    data = {
        "changed": bool(result.updated),
        "updated": [*map(str, result.updated)],
        "failed": [*map(str, result.failed)],
    }
    if github:
        write_results(data, result.body)
    lines = [*(f"updated the lock of {path}" for path in result.updated), f"wrote {output}"]
    return CommandResult(
        "\n".join(lines) if output else result.body.rstrip(), data, result.findings
    )
