"""Selects the stacks for a CI run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stackbuild.findings import BadInput, error
from stackbuild.stack.discovery import LOCAL_STACKS
from stackbuild.stack.matrix import known_variants, read_stack, stack_path, with_variants


def select_stacks(named: Sequence[str | Path]) -> list[Path]:
    """Return the named stacks, or by default all stacks under ./stacks.

    The default excludes a stack that another one extends, unless it has its own lock.
    """
    if named:
        return list(
            {path.resolve(): path for path in map(stack_path, with_variants(named))}.values()
        )
    local = [path for path in known_variants().values() if path.parent == LOCAL_STACKS]
    if not local:
        fix = "name the stacks, or run this in the directory that contains `stacks`"
        raise BadInput(error("unknown-stack", f"there is no stack under ./{LOCAL_STACKS}", fix))
    parents = set()
    for path in local:
        # A broken file stays selected, and is reported when it is checked.
        with suppress(BadInput):
            parents |= {parent.resolve() for parent in read_stack(path).ancestors}
    return [p for p in local if p.resolve() not in parents or p.with_suffix(".lock").exists()]
