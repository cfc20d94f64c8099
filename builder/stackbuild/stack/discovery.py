"""Finds stack files by name or path."""

from __future__ import annotations

import os
from pathlib import Path

from stackbuild import resources
from stackbuild.findings import BadInput, error, nearest

SUFFIXES = (".yaml", ".yml")
LOCAL_STACKS = Path("stacks")


def known_stacks(directory: Path = LOCAL_STACKS) -> dict[str, Path]:
    """Map stack names to their files. A stack in `directory` hides a shipped one of its name."""
    found: dict[str, Path] = {}
    for place in (resources.STACKS, directory):
        for path in sorted(place.glob("*.*")):
            if path.suffix.lower() in SUFFIXES and path.is_file():
                found[path.stem.lower()] = path
    return dict(sorted(found.items()))


def locked_stacks_in(directory: Path) -> list[Path]:
    """Return the YAML files in `directory` that have a lock.

    The lock distinguishes a stack from the other YAML files of a project.
    """
    files = (path for path in sorted(directory.glob("*.*")) if path.suffix.lower() in SUFFIXES)
    return [path for path in files if path.with_suffix(".lock").is_file()]


def is_shipped(path: Path) -> bool:
    """Return whether `path` is one of the stacks that come with stackbuild."""
    return path.resolve().parent == resources.STACKS


def is_installed(path: Path) -> bool:
    """Return whether `path` is inside the installed package, which is never written to."""
    return path.resolve().is_relative_to(resources.PACKAGE)


def find_stack(reference: str | Path) -> Path:
    """Return the file of a stack. Raises `BadInput` if there is none.

    `reference` is a path, the name of a stack under ./stacks, or the name of a shipped stack.
    """
    text = str(reference)
    stacks = known_stacks()
    is_path = os.sep in text or text.lower().endswith(SUFFIXES)
    if not is_path and text.lower() in stacks:
        return stacks[text.lower()]
    for candidate in (text, *(text + suffix for suffix in SUFFIXES)):
        if os.path.isfile(candidate):
            return Path(candidate)
    raise unknown_stack(text, stacks)


def unknown_stack(text: str, stacks: dict[str, Path], where: str = "") -> BadInput:
    """Return the error for a stack that does not exist, which suggests the closest name."""
    guess = nearest(Path(text).name.removesuffix(".yaml"), stacks)
    fix = f"did you mean {guess}?" if guess else "give a path, or a name from `stackbuild list`"
    return BadInput(error("unknown-stack", f"there is no stack {text!r}", fix, where))
