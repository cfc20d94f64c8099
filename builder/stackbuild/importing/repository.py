"""Finds the file of a repository that lists its dependencies, and the code to copy."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from stackbuild.findings import BadInput
from stackbuild.project.checkout import ignored_paths, tracked_names
from stackbuild.project.dependencies import metadata_in
from stackbuild.project.locks import lock_of
from stackbuild.project.metadata import has_project

_LISTS = ("requirements.txt", "environment.yml", "environment.yaml", "conda.yaml", "conda.yml")
_LAST_RESORTS = (
    *("requirements/requirements.txt", "requirements/base.txt", "requirements/runtime.txt"),
    *("requirements.in", "env.yml", "env.yaml", "cog.yaml", "Dockerfile", "docker/Dockerfile"),
)
_MAX_EXCLUDED = 50


def dependency_files(directory: Path) -> list[Path]:
    """Return the repository's files that list dependencies, the most authoritative first.

    A lock comes first. A list comes before a package's own metadata, since it tends to be what the
    authors install, and has tighter pins.
    """
    present = {name.lower(): name for name in sorted(os.listdir(directory), reverse=True)}

    def existing(names: tuple[str, ...]) -> Iterator[Path]:
        paths = (directory / present.get(name.lower(), name) for name in names)
        return (path for path in paths if os.path.isfile(path))

    project, is_locked = [], False
    if has_project(directory):
        is_locked = bool(lock_of(directory))
        try:
            metadata = metadata_in(directory)
        except BadInput:
            if not any(existing(_LISTS)):
                raise
        else:
            project = [directory / metadata.file] if metadata.requires or is_locked else []
    if is_locked:
        return [*project, *existing(_LISTS), *existing(_LAST_RESORTS)]
    return [*existing(_LISTS), *project, *existing(_LAST_RESORTS)]


def not_code(directory: Path) -> list[str]:
    """Return the `exclude` patterns for hidden files, environments and what git ignores."""
    markers = (
        path for name in ("pyvenv.cfg", "conda-meta") for path in directory.glob(f"*/{name}")
    )
    paths = {*ignored_paths(directory), *(path.parent.name for path in markers)}
    # A pattern without a slash also matches a name further down, which may be that of code.
    tracked = tracked_names(directory)
    kept = (
        path
        for path in sorted(paths, key=lambda path: (path.count("/"), path))
        if path not in tracked
        and not any(part.startswith((".", "__pycache__")) for part in path.split("/"))
    )
    return [".*", *map(glob.escape, kept)][:_MAX_EXCLUDED]
