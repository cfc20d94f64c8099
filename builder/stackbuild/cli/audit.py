"""The arguments and output of `audit`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports, table
from stackbuild.findings import has_errors

if TYPE_CHECKING:
    from stackbuild.audit.report import AuditReport


def _text(report: AuditReport) -> str:
    verdict = "FAILED" if has_errors(report.findings) else "passed"
    counts = f"{report.modules} extension modules and {len(report.libraries)} libraries"
    lines = [f"audit {verdict}: {counts}, for {report.python or 'no Python'} on {report.machine}"]
    if report.runs_on:
        rows = [
            (f"  {one.capability}", one.route, ", ".join(one.cards[:6])) for one in report.runs_on
        ]
        lines += ["its GPU code runs on:", table(rows)]
    return "\n".join(lines)


@click.command()
@click.argument("image", required=False, type=STACK)
@click.option(
    "--prefix",
    type=click.Path(path_type=Path),
    help="Audit this venv or conda environment, with the current environment variables.",
)
@click.option(
    "--gpu",
    "gpus",
    metavar="GPU",
    multiple=True,
    help="A GPU that it must run on, such as A100. May be repeated.",
)
@click.option(
    "--python", metavar="PATH", help="The interpreter in the image. Default: the one on its PATH."
)
@click.option("--platform", metavar="P", help="linux/amd64 or linux/arm64.")
@reports()
def audit_command(
    image: str | None,
    prefix: Path | None,
    gpus: tuple[str, ...],
    python: str | None,
    platform: str | None,
) -> CommandResult:
    """Check that the libraries of IMAGE link.

    It also lists the GPUs that the image runs on. Nothing in the image is executed.

    IMAGE is a stack that has been built, an image archive, an OCI layout, or an image in a
    registry.
    """
    from stackbuild.commands.audit import audit_image, audit_prefix

    if prefix and not (image or python or platform):
        report = audit_prefix(prefix, gpus=gpus)
    elif image and not prefix:
        progress = shown_progress()
        report = audit_image(image, platform=platform, gpus=gpus, python=python, progress=progress)
    else:
        raise click.UsageError("give either IMAGE or --prefix; --python and --platform need IMAGE")
    data = {key: value for key, value in asdict(report).items() if key != "findings"}
    return CommandResult(_text(report), data, report.findings)
