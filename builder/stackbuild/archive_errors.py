"""One error for every way in which an archive can be unreadable."""

from __future__ import annotations

import errno
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import zstandard
from zlib_ng import zlib_ng

from stackbuild.findings import BadInput, error
from stackbuild.oci.limits import BadArchive

_DAMAGE: tuple[type[Exception], ...] = (
    BadArchive,
    EOFError,
    NotImplementedError,
    OSError,
    UnicodeDecodeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    cast(type[Exception], zlib_ng.error),
    zstandard.ZstdError,
)


@contextmanager
def reading(name: str | Callable[[], str], fix: str = "use another build of it") -> Iterator[None]:
    """`name` is a function where the block goes through several archives."""
    try:
        yield
    except _DAMAGE as cause:
        # bz2 and gzip raise OSError with no number; a bad offset in a zip makes a seek fail.
        if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
            raise
        message = f"{name() if callable(name) else name} cannot be used: {cause}"
        raise BadInput(error("bad-archive", message, fix)) from cause
