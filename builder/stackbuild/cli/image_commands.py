"""The commands that make and run images. Each imports what it needs, to keep start-up quick."""

from __future__ import annotations

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackbuild.cli.consent import accept_eula
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import Outcome, finish, reports, table
from stackbuild.fileio import human_size
from stackbuild.findings import StackbuildError

if TYPE_CHECKING:
    from stackbuild.build.builder import BuiltImage
    from stackbuild.run.in_image import SmokeReport
    from stackbuild.run.runtime import Volume

_PATH = click.Path(path_type=Path)
_platform = click.option("--platform", metavar="P", help="linux/amd64 or linux/arm64.")
_offline = click.option("--offline", is_flag=True, help="Use only what is in the cache.")
_locked = click.option("--locked", is_flag=True, help="Refuse a missing or outdated lock.")
_device = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda", "ascend"], case_sensitive=False),
    help="Test on this. By default, on the stack's own device.",
)
_runtime = click.option(
    "--runtime",
    type=click.Choice(["auto", "sandbox", "docker", "podman"], case_sensitive=False),
    help="Where to run it. By default, the first of these that works.",
)


def _smoke_json(report: SmokeReport) -> dict[str, object]:
    return {
        "image_id": report.image_id,
        "platform": report.platform,
        "runtime": report.runtime,
        "device": report.device,
        "passed": report.passed,
        "checks": [asdict(check) for check in report.checks],
    }


def _smoke_text(report: SmokeReport) -> str:
    checks = table([(f"  {check.status}", check.name, check.summary) for check in report.checks])
    verdict = "passed" if report.passed else "FAILED"
    return f"smoke tests {verdict} on {report.device} ({report.runtime})\n{checks}"


def _built_json(built: BuiltImage) -> dict[str, object]:
    return {
        "name": built.name,
        "platform": built.platform,
        "tag": built.tag,
        "digest": built.image.digest,
        "image_id": built.image.id,
        "build_id": built.build_id,
        "size": built.image.size,
        "unpacked_size": built.image.unpacked_size,
        "layers": len(built.image.layers),
        **(_smoke_json(built.smoke) if built.smoke else {}),
    }


def _built_text(built: BuiltImage) -> str:
    image = built.image
    size = f"{human_size(image.size)} ({human_size(image.unpacked_size)} unpacked)"
    lines = [
        f"built {built.tag} for {built.platform}",
        f"  digest    {image.digest}",
        f"  image id  {image.id}",
        f"  size      {size} in {len(image.layers)} layers",
    ]
    return "\n".join([*lines, *([_smoke_text(built.smoke)] if built.smoke else [])])


@click.command()
@click.argument("stacks", metavar="STACK...", nargs=-1, required=True)
@click.option(
    "--engine",
    type=click.Choice(["native", "docker", "podman", "buildah"], case_sensitive=False),
    default="native",
    help="All but native, the default, build the rendered Dockerfile.",
)
@click.option("--platform", metavar="P", help="linux/amd64, linux/arm64 or all.")
@click.option("-o", "--output", type=_PATH, help="Write an OCI and `docker load` archive.")
@click.option("-t", "--tag", help="The image's name in the archive and in Docker.")
@click.option("--load", is_flag=True, help="Load the image into Docker.")
@click.option("--test", is_flag=True, help="Run the smoke tests.")
@_device
@click.option("--no-audit", "audit", flag_value=False, default=True, help="Skip the audit.")
@click.option("--no-cache", is_flag=True, help="Make every layer anew; downloads are kept.")
@_offline
@_locked
@accept_eula
@reports()
def build(stacks: tuple[str, ...], **options: Any) -> Outcome:
    """Check, lock if need be, and build."""
    from stackbuild.build.builder import build_stacks

    report = build_stacks(*stacks, progress=shown_progress(), **options)
    images = [_built_json(built) for built in report.images]
    lines = [_built_text(built) for built in report.images]
    if options["output"]:
        lines.append(f"wrote {options['output']}")
    if options["load"]:
        lines.append(f"loaded into Docker: {', '.join(built.tag for built in report.images)}")
    first = images[0] if len(stacks) == 1 else {}
    return Outcome("\n".join(lines), {**first, "images": images}, report.findings)


@click.command()
@click.argument("stack")
@click.option("-o", "--output", "folder", type=_PATH, required=True, help="The folder to write.")
@click.option("--dockerfile-only", is_flag=True, help="Leave out the context; download nothing.")
@click.option("--force", is_flag=True, help="Replace files that stackbuild did not write.")
@_platform
@_offline
@_locked
@accept_eula
@reports()
def render(stack: str, folder: Path, **options: Any) -> Outcome:
    """Write a Dockerfile and its context, which build with no network."""
    from stackbuild.build.builder import render_stack

    result = render_stack(stack, folder, progress=shown_progress(), **options)
    path = result.dockerfile
    return Outcome(f"wrote {path}", {"dockerfile": str(path)}, result.findings)


@click.command()
@click.argument("stack")
@_platform
@_offline
@_locked
@accept_eula
@reports()
def verify(stack: str, **options: Any) -> Outcome:
    """Build again without cached layers, and name the files that differ."""
    from stackbuild.build.verify import verify_stack

    result = verify_stack(stack, progress=shown_progress(), **options)
    first, second = result.first.digest, result.second.digest
    verdict = "reproducible" if result.is_reproducible else "NOT reproducible"
    data = {
        "reproducible": result.is_reproducible,
        "digest": first,
        "rebuilt_digest": second,
        "differences": [{"path": path, "how": how} for path, how in result.differences.items()],
    }
    return Outcome(f"{verdict}\n  built    {first}\n  rebuilt  {second}", data, result.findings)


@click.command()
@click.argument("image")
@_device
@_platform
@_runtime
@reports(device=None, passed=False, checks=[])
def test(image: str, **options: Any) -> Outcome:
    """Run the smoke tests in IMAGE: a stack that was built, an archive or an OCI layout."""
    from stackbuild.build.built import smoke_test_image

    report = smoke_test_image(image, progress=shown_progress(), **options)
    status = 0 if report.passed else 1
    return Outcome(_smoke_text(report), _smoke_json(report), report.findings, status)


def _volume(text: str) -> Volume:
    from stackbuild.run.runtime import Volume

    host, inside, mode = [*text.split(":", 2), "", ""][:3]
    if not inside.startswith("/") or mode not in ("", "ro", "rw"):
        raise click.BadParameter(f"{text!r} is not HOST:/INSIDE[:ro]", param_hint="--volume")
    if not host or not os.path.exists(host):
        raise click.BadParameter(f"{host!r} does not exist", param_hint="--volume")
    return Volume(Path(host).resolve(), inside, mode == "ro")


@click.command()
@click.argument("image")
@click.argument("command", nargs=-1)
@click.option("-v", "--volume", multiple=True, metavar="HOST:INSIDE[:ro]", help="Share a path.")
@click.option("-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="Set or pass a variable.")
@_platform
@_runtime
def run(
    image: str,
    command: tuple[str, ...],
    volume: tuple[str, ...],
    env: tuple[str, ...],
    **options: Any,
) -> None:
    """Run a command in IMAGE, and exit with its status: stackbuild run IMAGE -- COMMAND."""
    from stackbuild.build.built import run_in_image

    terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    variables = {}
    for name, equals, value in (text.partition("=") for text in (*["TERM"] * terminal, *env)):
        if equals or name in os.environ:
            variables[name] = value if equals else os.environ[name]
    try:
        status = run_in_image(
            image,
            command,
            env=variables,
            volumes=[_volume(text) for text in volume],
            terminal=terminal,
            progress=shown_progress(),
            **options,
        )
    except StackbuildError as failure:
        finish(Outcome(findings=failure.findings, status=failure.status), as_json=False)
    raise SystemExit(status)
