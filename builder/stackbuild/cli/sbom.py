"""The arguments and output of `sbom`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from stackbuild.cli import options as shared
from stackbuild.cli.completion import STACK
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports


@click.command()
@click.argument("image", type=STACK)
@click.option(
    "-o", "--output", type=shared.PATH, help="The file to write. Default: standard output."
)
@shared.platform
@reports()
def sbom_command(image: str, output: Path | None, platform: str | None) -> CommandResult:
    """Write the SBOM of IMAGE in CycloneDX format, with each package's licence.

    IMAGE is a stack or bundle that has been built, or an image that stackbuild built. Nothing is
    published.
    """
    from stackbuild.commands.sbom import image_sbom

    output = None if output == Path("-") else output
    result = image_sbom(image, output=output, platform=platform, progress=shown_progress())
    data = {
        "path": str(result.path) if result.path else None,
        "image_id": result.image_id,
        "platform": result.platform,
        "without_licence": result.without_licence,
        "sbom": json.loads(result.content),
    }
    text = f"wrote {result.path}" if result.path else result.content.decode()
    return CommandResult(text, data, result.findings)
