"""Reads the files and the control data of a .deb."""

from __future__ import annotations

import gzip
import io
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import zstandard

from stackbuild.fileio import CHUNK, stream_of
from stackbuild.oci.entries import Entry, read_tar
from stackbuild.oci.limits import BadArchive
from stackbuild.oci.vetting import package_entries

_AR_MAGIC = b"!<arch>\n"
_AR_HEADER_BYTES = 60


def deb_entries(path: Path, part: str = "data") -> Iterator[Entry]:
    """Yield the checked entries of a .deb's "data" or "control" tar."""
    with path.open("rb") as stream:
        suffix, size = _find(stream, f"{part}.tar")
        plain = _decompressed(suffix, stream_of(_chunks(stream, size)))
        yield from package_entries(read_tar(plain, path.stat().st_size))


def deb_control(path: Path) -> str:
    """Return the text of a .deb's control file."""
    for entry in deb_entries(path, "control"):
        if entry.path == "control":
            return entry.read().decode(errors="replace")
    raise BadArchive("it has no control file")


def _find(stream: IO[bytes], stem: str) -> tuple[str, int]:
    """Seek to the member whose name starts with `stem`, and return its suffix and size."""
    if stream.read(len(_AR_MAGIC)) != _AR_MAGIC:
        raise BadArchive("it is not a .deb file")
    while header := stream.read(_AR_HEADER_BYTES):
        name, size = header[:16].decode("latin-1").rstrip(" /"), header[48:58].strip()
        if not size.isdigit():
            break
        if name.startswith(stem):
            return name.removeprefix(stem), int(size)
        stream.seek(int(size) + int(size) % 2, io.SEEK_CUR)
    raise BadArchive(f"it has no {stem}")


def _chunks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    while chunk := stream.read(min(size, CHUNK)):
        size -= len(chunk)
        yield chunk


def _decompressed(suffix: str, stream: IO[bytes]) -> IO[bytes]:
    if suffix == ".xz":
        return cast(IO[bytes], lzma.LZMAFile(stream))
    if suffix == ".gz":
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    if suffix == ".zst":
        return zstandard.ZstdDecompressor().stream_reader(stream)
    if suffix:
        raise BadArchive(f"its compression, {suffix}, is not supported")
    return stream
