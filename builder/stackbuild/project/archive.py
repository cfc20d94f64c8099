"""Packs the code of a stack's project, from which the image's build makes a wheel."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from stackbuild.cache.source_archives import project_entries
from stackbuild.fileio import file_chunks
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import Kind
from stackbuild.oci.layer import tar_chunks
from stackbuild.outputs import is_output
from stackbuild.project.checkout import ignored_paths
from stackbuild.project.ignore_files import DOCKERIGNORE, GITIGNORE, ignored_by
from stackbuild.project.metadata import UNKNOWN_VERSION
from stackbuild.stack.python_sections import Project

# A build reads these, though a .dockerignore often lists them.
_METADATA = re.compile(
    r"(?i)pyproject\.toml|setup\.(py|cfg)|manifest\.in|requirements[^/]*\.txt"
    r"|(readme|licen[cs]e|copying|notice|changelog|history)[^/]*"
)


class ProjectArchive(LockedFile):
    """The archive of a stack's project. A plan has it, but no lock does."""

    # The ignore file that the stack names, relative to the stack's directory.
    ignore: str | None = None

    def chunks(self, directory: Path) -> Iterator[bytes]:
        """Yield the archive. `directory` is that of the stack file."""
        return _chunks(directory, self.file, self.ignore)


def _chunks(directory: Path, project: str, ignore: str | None) -> Iterator[bytes]:
    path = directory / project
    if not path.is_dir():
        # In a bundle, the project already is an archive.
        return file_chunks(path)
    return tar_chunks(project_entries(path, _ignored_in(path, directory, ignore)))


def _ignored_in(path: Path, directory: Path, ignore: str | None) -> Callable[[str], bool]:
    default = path / (DOCKERIGNORE if (path / DOCKERIGNORE).is_file() else GITIGNORE)
    file = directory / ignore if ignore else default
    is_listed = ignored_by(file, path)
    # Git also knows the .gitignore files of the directories above the project.
    by_git = ignored_paths(path) if file.name == GITIGNORE else frozenset()

    def is_ignored(relative: str) -> bool:
        is_directory = (path / relative).is_dir()
        if not is_directory and _METADATA.fullmatch(relative):
            return False
        return relative in by_git or is_listed(relative, is_directory) or is_output(path / relative)

    return is_ignored


def project_files(directory: Path, project: Project) -> list[str]:
    """Return the relative paths of the files in the project's archive, unless it is bundled."""
    path = directory / project.path
    if not path.is_dir():
        return []
    entries = project_entries(path, _ignored_in(path, directory, project.ignore))
    return [entry.path.partition("/")[2] for entry in entries if entry.kind is Kind.FILE]


def project_archive(directory: Path, project: Project, name: str) -> ProjectArchive:
    """Describe the project's archive as it is now. `directory` is that of the stack file."""
    digest, size = hashlib.sha256(), 0
    for chunk in _chunks(directory, project.path, project.ignore):
        digest.update(chunk)
        size += len(chunk)
    return ProjectArchive(
        name=name,
        version=project.version or UNKNOWN_VERSION,
        source="project",
        file=project.path,
        sha256=digest.hexdigest(),
        size=size,
        is_version_estimated=True,
        ignore=project.ignore,
    )
