"""The arguments and output of `matrix`."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.reporting import CommandResult, reports, table

if TYPE_CHECKING:
    from stackbuild.commands.matrix import Job


def _job_text(job: Job) -> tuple[str, ...]:
    published = job.repository or f"no: {job.reason}"
    return job.name, job.platform, job.changed or "-", ",".join(job.runner), job.device, published


@click.command()
@click.argument("stacks", metavar="[STACK]...", nargs=-1, type=STACK)
@click.option(
    "--since", metavar="REV", help="Build only the stacks that changed since this Git revision."
)
@click.option(
    "--watch",
    multiple=True,
    metavar="PATH",
    help="Build every stack if this path changed. May be repeated.",
)
@click.option("--registry", metavar="PREFIX", help="Publish each stack as PREFIX/NAME.")
@click.option("--tag", "tags", multiple=True, help="A tag to publish under. May be repeated.")
@click.option(
    "--runner",
    "runners",
    multiple=True,
    metavar="DEVICE[/ARCH]=LABELS",
    help="The labels of your own runner for a device, such as ascend/arm64=self-hosted,npu. "
    "ARCH is amd64 by default. May be repeated.",
)
@click.option(
    "--origin",
    type=click.Choice(["push", "pull-request", "fork"], case_sensitive=False),
    help="What started the run. Default: push, the only one that publishes.",
)
@click.option(
    "--allow-public-ascend",
    is_flag=True,
    help="Allow publishing images that contain CANN to a public registry.",
)
@click.option(
    "--accept-eula",
    is_flag=True,
    help="Accept Huawei's licence. Without it, stacks that install CANN are skipped.",
)
@click.option(
    "--github",
    is_flag=True,
    help="In GitHub Actions: read the event, and write the step's outputs.",
)
@reports()
def matrix_command(stacks: tuple[str, ...], github: bool, **options: Any) -> CommandResult:
    """Plan CI jobs for the stacks that changed.

    All stacks and their locks are checked first. By default, it takes the stacks under ./stacks.
    """
    from stackbuild.ci.event import Event
    from stackbuild.ci.github import read_event, write_results
    from stackbuild.ci.markdown import code_block
    from stackbuild.commands.matrix import plan_matrix

    given = {key: value for key in ("since", "tags", "origin") if (value := options.pop(key))}
    event = replace(read_event() if github else Event(), **given)
    result = plan_matrix(*stacks, event=event, **options)
    jobs = [{**asdict(job), "artifact": job.artifact} for job in result.jobs]
    data = {
        "test": [job for job in jobs if not job["repository"]],
        "publish": [job for job in jobs if job["repository"]],
        "promote": [asdict(promotion) for promotion in result.promotions],
    }
    head = ("STACK", "PLATFORM", "CHANGED", "RUNNER", "TESTED ON", "PUBLISHED")
    text = table([head, *map(_job_text, result.jobs)]) if jobs else "nothing to build"
    if github:
        write_results(data, code_block("\n".join([text, *map(str, result.findings)])))
    return CommandResult(text, data, result.findings)
