"""Turns the many exceptions that a damaged archive can raise into one finding."""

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

_READ_ERRORS: tuple[type[Exception], ...] = (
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
    """Raise `BadInput` if the block fails because the archive `name` is damaged.

    If the block reads several archives, pass a function that returns the current one's name.
    """
    try:
        yield
    except _READ_ERRORS as cause:
        # bz2 and gzip raise OSError with no errno; a bad offset in a zip makes a seek fail.
        if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
            raise
        message = f"{name() if callable(name) else name} cannot be used: {cause}"
        raise BadInput(error("bad-archive", message, fix)) from cause
