"""Reads this host's files on demand, to audit a venv or a conda environment."""

from __future__ import annotations

import functools
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stackbuild.audit.elf import Binary, Elf
from stackbuild.audit.files import MAX_TEXT_BYTES, Files, Node, loads_libraries
from stackbuild.audit.symbols import Symbols, read_symbols
from stackbuild.audit.window import BadBinary, Window


class HostFiles(Files):
    def __init__(self) -> None:
        super().__init__()
        self._node = functools.cache(_node)
        self._binary = functools.cache(_binary)

    def node(self, real: str) -> Node | None:
        return self._node(real)

    def names(self, real: str) -> list[str]:
        with suppress(OSError):
            return sorted(os.listdir(real))
        return []

    def binary(self, real: str) -> Binary:
        return self._binary(real)

    def _read_symbols(self, real: str) -> Symbols:
        with _opened(real) as elf:
            return read_symbols(elf)

    def content(self, real: str) -> bytes:
        with suppress(OSError), open(real, "rb") as stream:
            return stream.read(MAX_TEXT_BYTES)
        return b""

    def is_loader(self, real: str) -> bool:
        return loads_libraries(self.content(real))


def _node(real: str) -> Node | None:
    """Return what is at `real`. A pipe or a device counts as absent, since reading may block."""
    with suppress(OSError, ValueError):
        status = os.lstat(real)
        if stat.S_ISLNK(status.st_mode):
            return Node("link", target=os.readlink(real))
        if stat.S_ISDIR(status.st_mode):
            return Node("directory")
        if stat.S_ISREG(status.st_mode):
            return Node("file", status.st_size, identity=(status.st_dev, status.st_ino))
    return None


@contextmanager
def _opened(real: str) -> Iterator[Elf]:
    try:
        with open(real, "rb") as stream:
            # Only kilobytes are needed from gigabytes, so read-ahead would be most of the work.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
            yield Elf(Window(stream.fileno(), os.fstat(stream.fileno()).st_size))
    except OSError as cause:
        raise BadBinary(f"it cannot be read: {cause.strerror}") from cause


def _binary(real: str) -> Binary:
    with _opened(real) as elf:
        return elf.binary()
