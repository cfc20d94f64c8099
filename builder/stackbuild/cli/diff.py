"""The arguments and output of `diff`."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from stackbuild.cli.completion import STACK
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, reports, table
from stackbuild.fileio import human_size

if TYPE_CHECKING:
    from stackbuild.lockfile.changes import Change
    from stackbuild.lockfile.diff import PlatformDiff


def _input_text(value: object) -> str:
    return "none" if value is None else json.dumps(value)


def change_row(change: Change) -> tuple[str, ...]:
    sign = "+" if not change.before else "-" if not change.after else "~"
    versions = " -> ".join(dict.fromkeys(filter(None, (change.before, change.after))))
    same = " (same version, different file)" if change.before == change.after else ""
    return f"  {sign}", change.group, change.name, versions + same


def _platform_text(part: PlatformDiff) -> str:
    if not part.total_bytes:
        return f"{part.platform}\n  only in A"
    changes = table([change_row(change) for change in part.changes]) or "  no package differs"
    about = "" if part.is_exact else "about "
    pull = f"  to pull: {about}{human_size(part.pull_bytes)} of {human_size(part.total_bytes)}"
    layers = table([(f"    {human_size(layer.size)}", layer.title) for layer in part.pulled])
    return f"{part.platform}\n{changes}\n{pull}\n{layers}".rstrip()


@click.command()
@click.argument("first", metavar="A", type=STACK)
@click.argument("second", metavar="B", type=STACK)
@click.option("--platform", metavar="P", help="linux/amd64 or linux/arm64. Default: all.")
@reports()
def diff_command(first: str, second: str, platform: str | None) -> CommandResult:
    """Show what changed from A to B.

    It also shows which layers a host that has A must pull. A and B are each a lock file, a stack,
    or an image that stackbuild built.
    """
    from stackbuild.commands.diff import diff_locks

    result = diff_locks(first, second, platform=platform, progress=shown_progress())
    inputs = [{"key": key, "before": a, "after": b} for key, (a, b) in result.inputs.items()]
    lines = [f"{key}: {' -> '.join(map(_input_text, both))}" for key, both in result.inputs.items()]
    platforms = [
        {
            "platform": part.platform,
            "changes": [asdict(change) for change in part.changes],
            "layers": [{"title": layer.title, "size": layer.size} for layer in part.pulled],
            "pull_bytes": part.pull_bytes,
            "total_bytes": part.total_bytes,
            "exact": part.is_exact,
        }
        for part in result.platforms
    ]
    repairs = {"added": result.added_repairs, "removed": result.removed_repairs}
    for how, changed in repairs.items():
        lines += [f"repair {how}: {repair}, for {repair.cures}" for repair in changed]
    repairs_json = {how: [one.model_dump() for one in changed] for how, changed in repairs.items()}
    text = "\n".join([*lines, *map(_platform_text, result.platforms)])
    return CommandResult(text, {"inputs": inputs, "repairs": repairs_json, "platforms": platforms})
