"""Finds the stacks that a change in a git repository affects."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from stackbuild.copies.exclusions import Exclusions
from stackbuild.host.probing import ask
from stackbuild.lockfile.model import Lock
from stackbuild.stack.file import StackFile
from stackbuild.stack.pip_entries import is_local


class NoHistory(Exception):
    """Git cannot determine what changed."""


@dataclass(frozen=True)
class Input:
    """A file or a directory that an image is made from."""

    path: Path
    # The `exclude` patterns, for an entry of `files`.
    excluded: Sequence[str] | None = None

    def touched_by(self, changed: Iterable[Path]) -> Iterator[Path]:
        """Yield the paths in `changed` that affect this input."""
        # A symlink changes when it is redirected, and also when its target changes.
        places = {Path(os.path.abspath(self.path)), Path(os.path.realpath(self.path))}
        return (path for path in changed if any(self._touches(path, place) for place in places))

    def _touches(self, changed: Path, place: Path) -> bool:
        if not changed.is_relative_to(place):
            # Git reports a submodule or a symlink as one path, without the files under it.
            return place.is_relative_to(changed)
        if self.excluded is None:
            return True
        below, exclusions = changed.relative_to(place), Exclusions(self.excluded)
        paths = (path for path in (below, *below.parents) if path.name)
        return not any(exclusions.verdict(str(path), path != below) for path in paths)


def stack_inputs(file: StackFile, lock: Lock) -> list[Input]:
    """Return the local files and directories that the stack's image is made from."""
    stack = file.stack
    installers = (one for part in lock.platforms.values() for one in part.cann or ())
    named = [*filter(is_local, stack.packages.pip), *stack.facts]
    named += [one.file for one in installers if one.source == "local"]
    named += filter(None, (stack.project.path, stack.project.ignore) if stack.project else ())
    named += [copy.ignore for copy in stack.files if copy.ignore]
    paths = [
        *file.included,
        file.path,
        *file.ancestors,
        file.lock_path,
        *(file.directory / name for name in named),
    ]
    copies = (Input(file.directory / c.source, c.exclude) for c in stack.files if not c.is_url)
    return [*map(Input, paths), *copies]


def changed_since(revision: str) -> list[Path]:
    """Return the absolute paths that differ between `revision` and the working tree.

    Untracked files are included. Raises `NoHistory` if git cannot make the comparison.
    """
    root = Path(_git("rev-parse", "--show-toplevel").removesuffix("\n"))
    commit = ask("git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if not commit.succeeded:
        raise NoHistory(f"this clone has no commit {revision[:100]!r}")
    # With --no-renames, both the old and the new path of a renamed file are listed.
    names = _git(
        "-C", str(root), "diff", "--name-only", "--no-renames", "-z", commit.text.strip(), "--"
    )
    names += _git("-C", str(root), "ls-files", "--others", "--exclude-standard", "-z")
    return [root / name for name in names.split("\0") if name]


def _git(*arguments: str) -> str:
    reply = ask("git", *arguments)
    if not reply.succeeded:
        raise NoHistory(reply.text)
    return reply.text
