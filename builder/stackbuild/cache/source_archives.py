"""Packs a source directory into a reproducible archive, which has no timestamps or owners."""

from __future__ import annotations

import fnmatch
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from stackbuild.cache.directory import Cache
from stackbuild.fileio import file_chunks
from stackbuild.oci.entries import Entry, Kind, plain_mode, symlink_entry
from stackbuild.oci.layer import tar_chunks

# Files that tools generate. At the top level, `build` and `dist` come from an earlier build.
_NOT_SOURCE = (".*", "__pycache__", "*.egg-info", "*.so", "*.o")
_NOT_SOURCE_AT_TOP = (*_NOT_SOURCE, "build", "dist", "venv", "*.lock")


def _entries(directory: Path, name: str, skipped: tuple[str, ...]) -> Iterator[Entry]:
    for path in sorted(directory.iterdir()):
        inner = f"{name}/{path.name}"
        if any(fnmatch.fnmatchcase(path.name, pattern) for pattern in skipped):
            continue
        if path.is_symlink():
            yield symlink_entry(inner, os.readlink(path))
        elif path.is_dir():
            yield from _entries(path, inner, _NOT_SOURCE)
        elif path.is_file():
            status = path.stat()
            mode = plain_mode(status.st_mode)
            yield Entry(inner, Kind.FILE, mode, size=status.st_size, content=file_chunks(path))


def _tar_of(directory: Path) -> Iterator[bytes]:
    return tar_chunks(_entries(directory, "source", _NOT_SOURCE_AT_TOP))


def sha256_of_local(path: Path) -> str:
    """Return the sha256 of a file, or of a directory's archive."""
    digest = hashlib.sha256()
    for chunk in _tar_of(path) if path.is_dir() else file_chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def pack_directory(cache: Cache, directory: Path) -> Path:
    """Store the directory's archive as a blob, and return its path. Its name is its sha256."""
    with cache.scratch() as scratch:
        with (scratch / "tar").open("wb") as stream:
            stream.writelines(_tar_of(directory))
        return cache.add_blob(scratch / "tar", sha256_of_local(scratch / "tar"))
