"""The arguments and output of `push`."""

from __future__ import annotations

from typing import Any

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.publishing import published_result, publishing_arguments, publishing_options
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("image", metavar="STACK", type=STACK)
@click.argument("reference")
@click.option(
    "--platform", metavar="P", help="The platforms to push. Default: all that have been built."
)
@click.option(
    "--candidate",
    is_flag=True,
    help="Upload under a candidate tag, to test the image elsewhere and `promote` it later.",
)
@click.option("--by-digest", is_flag=True, help="Push by digest, and set no tag.")
@click.option(
    "--format",
    type=click.Choice(["oci", "docker"], case_sensitive=False),
    help="The manifest format. Default: docker for SWR and ModelArts, otherwise oci.",
)
@publishing_options
@reports()
def push_command(image: str, reference: str, **options: Any) -> CommandResult:
    """Upload an image that has passed its tests to a registry.

    REFERENCE is REGISTRY/NAME:TAG. STACK may also be a bundle or an image archive.
    """
    from stackbuild.commands.push import push_image

    return published_result(
        "pushed", push_image(image, reference, **publishing_arguments(**options))
    )
