"""The arguments and output of `push`."""

from __future__ import annotations

from typing import Any

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.publishing import published_outcome, publishing_arguments, publishing_options
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("image", metavar="STACK", type=STACK)
@click.argument("reference")
@click.option("--platform", metavar="P", help="By default, all that have been built.")
@click.option("--candidate", is_flag=True, help="Upload under a candidate tag, to test it there.")
@click.option("--by-digest", is_flag=True, help="Set no tag.")
@click.option(
    "--format",
    type=click.Choice(["oci", "docker"], case_sensitive=False),
    help="By default docker for SWR and ModelArts, else oci.",
)
@publishing_options
@reports()
def push_command(image: str, reference: str, **options: Any) -> CommandResult:
    """Upload an image that has passed its tests to REGISTRY/NAME:TAG.

    STACK may also be a bundle or an image's archive.
    """
    from stackbuild.commands.push import push_image

    return published_outcome(
        "pushed", push_image(image, reference, **publishing_arguments(**options))
    )
