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
@click.option("--since", metavar="REV", help="Only the stacks that changed since this revision.")
@click.option("--watch", multiple=True, metavar="PATH", help="A change here changes every stack.")
@click.option("--registry", metavar="PREFIX", help="Publish each stack as PREFIX/NAME.")
@click.option("--tag", "tags", multiple=True, help="A tag to publish under. May be repeated.")
@click.option(
    "--runner",
    "runners",
    multiple=True,
    metavar="DEVICE[/ARCH]=LABELS",
    help="Such as ascend/arm64=self-hosted,npu. ARCH is amd64 by default. May be repeated.",
)
@click.option(
    "--origin",
    type=click.Choice(["push", "pull-request", "fork"], case_sensitive=False),
    help="What started the run. Only a push, the default, publishes.",
)
@click.option("--allow-public-ascend", is_flag=True, help="Publish CANN to a public registry too.")
@click.option("--accept-eula", is_flag=True, help="Accept Huawei's licence, and so build CANN.")
@click.option("--github", is_flag=True, help="Read GitHub's event, and write the step's outputs.")
@reports()
def matrix_command(stacks: tuple[str, ...], github: bool, **options: Any) -> CommandResult:
    """Check the stacks and their locks, and plan CI jobs for those that changed.

    By default, it takes all under ./stacks.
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
