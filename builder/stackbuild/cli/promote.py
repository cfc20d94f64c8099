"""The arguments and output of `promote`."""

from __future__ import annotations

from typing import Any

import click

from stackbuild.cli.publishing import published_result, publishing_arguments, publishing_options
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("sources", metavar="REFERENCE...", nargs=-1, required=True)
@click.option(
    "-t",
    "--tag",
    "tags",
    multiple=True,
    help="A tag to set. Default: the tag that the candidate was pushed for. May be repeated.",
)
@click.option("--platform", metavar="P", help="Promote only this platform.")
@publishing_options
@reports()
def promote_command(sources: tuple[str, ...], **options: Any) -> CommandResult:
    """Give a candidate its final tag, once it has passed its tests.

    No layer is uploaded again. Several images in one repository, one for each platform, become one
    manifest list.
    """
    from stackbuild.commands.promote import promote_image

    return published_result("promoted", promote_image(*sources, **publishing_arguments(**options)))
