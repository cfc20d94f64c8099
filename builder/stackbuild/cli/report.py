"""The arguments and output of `report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackbuild.cli import options as shared
from stackbuild.cli.completion import STACK
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports, table

if TYPE_CHECKING:
    from stackbuild.catalogue.entry import CatalogueEntry


def _entry_json(entry: CatalogueEntry, shared_size: int) -> dict[str, object]:
    return {
        "name": entry.name,
        "platform": entry.platform,
        "device": entry.contents.device,
        "digest": entry.digest,
        "image_id": entry.image.id,
        "size": entry.image.size,
        "shared_size": shared_size,
        "tests": entry.standing,
        "pull": entry.usage.pulled_as,
    }


@click.command()
@click.argument("images", metavar="[IMAGE]...", nargs=-1, type=STACK)
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    default="report.html",
    show_default=True,
    help="The file to write.",
)
@shared.platform
@click.option("--title", metavar="TEXT", help="The page's heading.")
@reports()
def report_command(
    images: tuple[str, ...], output: Path, platform: str | None, title: str | None
) -> CommandResult:
    """Write a catalogue of images as one HTML page.

    The page is for the people who pull the images. Without IMAGE, it lists every stack that has an
    up-to-date build.
    """
    from stackbuild.commands.report import write_report

    result = write_report(
        *images, output=output, platform=platform, title=title, progress=shown_progress()
    )
    rows = [(entry.name, entry.platform, entry.standing) for entry in result.entries]
    data = {
        "path": str(result.path),
        "images": [
            _entry_json(entry, share.shared_size)
            for entry, share in zip(result.entries, result.sharing.images, strict=True)
        ],
        "total_size": result.sharing.total_size,
        "stored_size": result.sharing.stored_size,
    }
    return CommandResult(f"{table(rows)}\nwrote {result.path}", data, result.findings)
