"""The arguments and output of `cache`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import click

from stackbuild.cli.reporting import CommandResult, reports, table
from stackbuild.fileio import human_size


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", text.lower())
    if not match:
        raise click.BadParameter("write a size such as 20G or 500M")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _rows(kinds: Mapping[str, int]) -> list[str]:
    rows = [(f"  {kind}", human_size(size)) for kind, size in kinds.items() if size]
    return table(rows).splitlines()


@reports()
def _show() -> CommandResult:
    from stackbuild.commands.cache import cache_usage

    usage = cache_usage()
    lines = [f"{usage.path} holds {human_size(usage.size)}", *_rows(usage.kinds)]
    data = {"path": str(usage.path), "size": usage.size, "kinds": usage.kinds}
    return CommandResult("\n".join(lines), data)


@click.group(invoke_without_command=True, subcommand_metavar="[prune]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.pass_context
def cache_command(context: click.Context, as_json: bool) -> None:
    """Show where the cache is and what it holds, or prune it."""
    if context.invoked_subcommand:
        context.default_map = {"prune": {"as_json": as_json}}
    else:
        _show(as_json=as_json)


@cache_command.command()
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Remove everything that can be downloaded or built again.",
)
@click.option(
    "--older-than",
    type=float,
    metavar="DAYS",
    help="Remove what has not been used for this many days.",
)
@click.option(
    "--max-size",
    metavar="SIZE",
    callback=_size,
    help="Remove the least recently used items, down to this size, such as 20G.",
)
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@reports()
def prune(**options: Any) -> CommandResult:
    """Free space in the cache.

    By default, it removes what has not been used for 30 days. This is safe while builds are
    running. Test evidence, vendors' files, locks and publication records are never removed.
    """
    from stackbuild.commands.cache import prune_cache

    pruned = prune_cache(**options)
    verb = "would free" if pruned.dry_run else "freed"
    head = f"{verb} {human_size(pruned.freed)}, leaving {human_size(pruned.remaining)}"
    lines = [f"{head} in {pruned.path}", *_rows(pruned.kinds)]
    if pruned.in_use:
        lines.append(f"kept {human_size(pruned.in_use)} that running commands need")
    data = {**vars(pruned), "path": str(pruned.path), "freed": pruned.freed}
    return CommandResult("\n".join(lines), data)
