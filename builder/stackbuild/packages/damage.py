"""One error for every way in which an archive can be unreadable."""

from __future__ import annotations

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import zstandard
from zlib_ng import zlib_ng

from stackbuild.findings import BadInput, error
from stackbuild.oci.entries import BadArchive

_DAMAGE = (
    BadArchive,
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zlib_ng.error,
    zstandard.ZstdError,
)


@contextmanager
def reading(name: str, fix: str = "use another build of it") -> Iterator[None]:
    try:
        yield
    except _DAMAGE as cause:
        raise BadInput(error("bad-archive", f"{name} cannot be used: {cause}", fix)) from cause
