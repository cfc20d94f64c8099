"""The arguments and output of `verify`."""

from __future__ import annotations

from typing import Any

import click

from stackbuild.cli import options as shared
from stackbuild.cli.completion import STACK
from stackbuild.cli.consent import accept_eula
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("stack", type=STACK)
@shared.platform
@shared.offline
@shared.locked
@accept_eula
@reports()
def verify_command(stack: str, **options: Any) -> CommandResult:
    """Check that a stack builds reproducibly.

    It builds the stack again without cached layers, and lists the files that differ.
    """
    from stackbuild.commands.verify import verify_stack

    result = verify_stack(stack, progress=shown_progress(), **options)
    first, second = result.first.digest, result.second.digest
    verdict = "reproducible" if result.is_reproducible else "NOT reproducible"
    data = {
        "reproducible": result.is_reproducible,
        "digest": first,
        "rebuilt_digest": second,
        "differences": [{"path": path, "how": how} for path, how in result.differences.items()],
    }
    return CommandResult(
        f"{verdict}\n  built    {first}\n  rebuilt  {second}", data, result.findings
    )
