"""Formats dependency chains and long lists for the audit's findings."""

from __future__ import annotations

import posixpath
from collections.abc import Collection

from stackbuild.audit.search import Loaded

_SHOWN_LINKS = 12


def shown_path(one: Loaded) -> str:
    """Return the file's path, followed by its real path if that differs."""
    path = posixpath.normpath(one.path)
    return path if one.real in ("", path) else f"{path} (a link to {one.real})"


def chain_of(last: Loaded) -> list[str]:
    """Return lines that show what needs `last`, which files were found, and how."""
    first, *rest = reversed(list(last.chain()))
    lines = [shown_path(first) if first.path else first.name]
    for one in rest:
        found = f"{shown_path(one)}, by {one.how}" if one.path else "not found"
        lines.append(f"{'opens' if one.is_opened else 'needs'} {one.name}: {found}")
    if len(lines) > _SHOWN_LINKS:
        lines[1 : 2 - _SHOWN_LINKS] = ["..."]
    return lines


def some_of(names: Collection[str], count: int = 3) -> str:
    """Join the first `count` names, and say how many more there are."""
    shown = ", ".join(name[:120] for name in list(names)[:count])
    return f"{shown} and {len(names) - count} more" if len(names) > count else shown
