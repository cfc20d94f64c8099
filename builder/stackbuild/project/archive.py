"""Packs the code of a stack's project, from which the image's build makes a wheel."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path

from stackbuild.cache.source_archives import project_tar
from stackbuild.fileio import file_chunks
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.project.checkout import ignored_paths
from stackbuild.project.metadata import UNKNOWN_VERSION
from stackbuild.stack.python_sections import Project


def archive_chunks(path: Path) -> Iterator[bytes]:
    """Yield the archive of the project at `path`. In a bundle, that already is the archive."""
    return project_tar(path, ignored_paths(path)) if path.is_dir() else file_chunks(path)


def project_archive(directory: Path, project: Project, name: str) -> LockedFile:
    """Describe the project's archive as it is now. `directory` is that of the stack file."""
    digest, size = hashlib.sha256(), 0
    for chunk in archive_chunks(directory / project.path):
        digest.update(chunk)
        size += len(chunk)
    return LockedFile(
        name=name,
        version=project.version or UNKNOWN_VERSION,
        source="project",
        file=project.path,
        sha256=digest.hexdigest(),
        size=size,
        is_version_estimated=True,
    )
