"""Reads from a binary with bounds checks, since any offset in it may be wrong."""

from __future__ import annotations

import os
import struct
from typing import Any

# The limit for a table that is read into memory. Real libraries stay far below it.
MAX_TABLE_BYTES = 128 << 20


class BadBinary(ValueError):
    """A file is not a library that the loader would accept."""


class NotElf(BadBinary):
    """A file is not an ELF file at all: a script, a linker script or an empty placeholder."""

    def __init__(self, size: int) -> None:
        super().__init__("it is not an ELF file" if size else "it is empty")


class NotDynamic(BadBinary):
    """A shared object has no dynamic section, like a file of debug information."""

    def __init__(self) -> None:
        super().__init__("it has no dynamic section")


class Window:
    """Bounds-checked access to `source`, which is a file's content or a file descriptor."""

    def __init__(self, source: bytes | int, size: int) -> None:
        self._source = source
        self.size = size

    def read(self, offset: int, count: int) -> bytes:
        """Return `count` bytes at `offset`. Raises `BadBinary` if they are out of bounds."""
        if offset < 0 or count < 0 or offset + count > self.size:
            raise BadBinary("it is truncated, or has an offset past its end")
        if count > MAX_TABLE_BYTES:
            raise BadBinary("one of its tables is too large")
        if isinstance(self._source, bytes):
            return self._source[offset : offset + count]
        return os.pread(self._source, count, offset).ljust(count, b"\0")

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        """Read the values at `offset`, given their `struct` format."""
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))
