"""Packs a source directory into a reproducible archive, which has no timestamps or owners."""

from __future__ import annotations

import fnmatch
import hashlib
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from stackbuild.cache.directory import Cache
from stackbuild.fileio import file_chunks
from stackbuild.oci.entries import Entry, Kind, plain_mode, symlink_entry
from stackbuild.oci.layer import tar_chunks

# Files that tools generate. At the top level, `build` and `dist` come from an earlier build.
_NOT_SOURCE = (".*", "__pycache__", "*.egg-info", "*.so", "*.o")
_NOT_SOURCE_AT_TOP = (*_NOT_SOURCE, "build", "dist", "venv", "*.lock")
_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
# Hidden files of editors and other tools, which no package reads.
_OF_TOOLS = (
    *(".git*", ".hg*", ".svn", ".DS_Store", "._*", ".*.sw?", ".*_cache", ".ipynb_checkpoints"),
    *(".idea", ".vscode", ".venv", ".tox", ".eggs", ".coverage*", ".clang-*", ".editorconfig"),
    *(".flake8", ".pylintrc", ".dockerignore", ".pre-commit-*", ".python-version", ".keep"),
)
_EXTENSION_MODULES = ("*.cpython-*.so", "*.abi3.so")
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".f", ".f90")


def _entries(directory: Path, top: str, is_skipped: Callable[[str], bool]) -> Iterator[Entry]:
    """Yield the files below `directory`, without the relative paths that `is_skipped`."""

    def walk(parent: Path) -> Iterator[Entry]:
        for path in sorted(parent.iterdir()):
            relative = path.relative_to(directory).as_posix()
            if is_skipped(relative):
                continue
            if path.is_symlink():
                yield symlink_entry(f"{top}/{relative}", os.readlink(path))
            elif path.is_dir():
                yield from walk(path)
            elif path.is_file():
                status, name = path.stat(), f"{top}/{relative}"
                mode = plain_mode(status.st_mode)
                yield Entry(name, Kind.FILE, mode, size=status.st_size, content=file_chunks(path))

    return walk(directory)


def _is_generated(relative: str) -> bool:
    parent, name = posixpath.split(relative)
    return _matches(name, _NOT_SOURCE if parent else _NOT_SOURCE_AT_TOP)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def left_out_data(directory: Path) -> list[str]:
    """Return the paths that the archive of `directory` lacks, though its package may need them.

    These are shared libraries, and hidden files inside a Python package. Adding them to the
    archive would change its hash, and so outdate existing locks.
    """
    left_out, has_sources = [], False
    pending = [(directory, False)]
    while pending:
        parent, is_in_package = pending.pop()
        is_in_package = is_in_package or os.path.exists(parent / "__init__.py")
        for path in parent.iterdir():
            relative = path.relative_to(directory).as_posix()
            if not _is_generated(relative):
                has_sources = has_sources or path.suffix in _COMPILED_SUFFIXES
                if path.is_dir() and not path.is_symlink() and not _is_environment(path):
                    pending.append((path, is_in_package or relative == "src"))
            elif path.name.startswith("."):
                if is_in_package and not _matches(path.name, _OF_TOOLS):
                    left_out.append(relative)
            elif path.suffix == ".so":
                left_out.append(relative)
    # The build makes extension modules again from their sources.
    return sorted(
        one for one in left_out if not (has_sources and _matches(one, _EXTENSION_MODULES))
    )


def _is_environment(path: Path) -> bool:
    return any(os.path.exists(path / name) for name in _ENVIRONMENT)


def _tar_of(directory: Path) -> Iterator[bytes]:
    return tar_chunks(_entries(directory, "source", _is_generated))


def project_entries(directory: Path, is_ignored: Callable[[str], bool]) -> Iterator[Entry]:
    """Yield the files of a stack's project, without ignored or generated ones and environments."""

    def is_skipped(relative: str) -> bool:
        path = directory / relative
        if is_ignored(relative) or _is_environment(path) or relative.endswith(".lock"):
            return True
        return _is_generated(relative) and not _is_package_data(path)

    return _entries(directory, "source", is_skipped)


def _is_package_data(path: Path) -> bool:
    if path.name.startswith("."):
        return os.path.exists(path.parent / "__init__.py") and not _matches(path.name, _OF_TOOLS)
    return path.suffix == ".so" and not _matches(path.name, _EXTENSION_MODULES)


def sha256_of_local(path: Path) -> str:
    """Return the sha256 of a file, or of a directory's archive."""
    digest = hashlib.sha256()
    for chunk in _tar_of(path) if path.is_dir() else file_chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def pack_directory(cache: Cache, directory: Path) -> Path:
    """Store the directory's archive as a blob, and return its path. Its name is its sha256."""
    return store_archive(cache, _tar_of(directory))


def pack_checkout(cache: Cache, directory: Path, subdirectory: str | None) -> Path:
    """Store the archive of a git checkout as a blob, and return its path."""
    # Each package of a repository gets its own hash, since a lock tells files apart by it.
    top = f"source-{subdirectory.replace('/', '-')}" if subdirectory else "source"
    entries = _entries(directory, top, lambda relative: posixpath.basename(relative) == ".git")
    return store_archive(cache, tar_chunks(entries))


def store_archive(cache: Cache, chunks: Iterable[bytes]) -> Path:
    """Store an archive as a blob, and return its path."""
    with cache.scratch() as scratch:
        with (scratch / "tar").open("wb") as stream:
            stream.writelines(chunks)
        return cache.add_blob(scratch / "tar", sha256_of_local(scratch / "tar"))
