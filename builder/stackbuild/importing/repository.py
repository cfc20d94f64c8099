"""Finds the file of a repository that lists its dependencies, and the code to copy."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from stackbuild.findings import BadInput
from stackbuild.project.checkout import tracked_paths
from stackbuild.project.dependencies import metadata_in
from stackbuild.project.locks import lock_of
from stackbuild.project.metadata import has_project

_LISTS = ("requirements.txt", "environment.yml", "environment.yaml", "conda.yaml", "conda.yml")
_LAST_RESORTS = (
    *("requirements/requirements.txt", "requirements/base.txt", "requirements/runtime.txt"),
    *("requirements.in", "env.yml", "env.yaml", "cog.yaml", "Dockerfile", "docker/Dockerfile"),
)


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
    """Return the `exclude` patterns for hidden files, environments, logs and stray archives."""
    markers = (
        path for name in ("pyvenv.cfg", "conda-meta") for path in directory.glob(f"*/{name}")
    )
    names = {path.parent.name for path in markers}
    names |= {path.name for path in directory.glob("*.tar*")} - tracked_paths(directory)
    patterns = [f"/{glob.escape(name)}" for name in sorted(names) if not name.startswith(".")]
    hidden = [".*"] if any(directory.glob(".*")) else []
    # Programs often print their keys when they start.
    logs = ["*.log"] if any(directory.glob("*.log")) or any(directory.glob("*/*.log")) else []
    return [*hidden, *logs, *patterns]
