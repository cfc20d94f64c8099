"""Reads the files and the control data of a .deb."""

from __future__ import annotations

import gzip
import io
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import zstandard

from stackbuild.oci.entries import BadArchive, Entry, read_tar

_AR_MAGIC = b"!<arch>\n"
_AR_HEADER_BYTES = 60


def deb_entries(path: Path) -> Iterator[Entry]:
    return read_tar(_member(path, "data.tar"))


def deb_control(path: Path) -> str:
    for entry in read_tar(_member(path, "control.tar")):
        if entry.path == "control":
            return entry.read().decode(errors="replace")
    raise BadArchive("it has no control file")


def _member(path: Path, stem: str) -> IO[bytes]:
    with path.open("rb") as stream:
        if stream.read(len(_AR_MAGIC)) != _AR_MAGIC:
            raise BadArchive("it is not a .deb file")
        while header := stream.read(_AR_HEADER_BYTES):
            name, size = header[:16].decode("latin-1").rstrip(" /"), header[48:58].strip()
            if not size.isdigit():
                break
            if name.startswith(stem):
                return _decompressed(name.removeprefix(stem), io.BytesIO(stream.read(int(size))))
            stream.seek(int(size) + int(size) % 2, io.SEEK_CUR)
    raise BadArchive(f"it has no {stem}")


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
