"""Writes gzip whose bytes depend only on the input, not on the CPU or the number of cores.

The output is a series of gzip members: one for each fixed-size block, compressed in parallel, and
one for each deflate stream that is copied from a zip file without recompression.
"""

from __future__ import annotations

import hashlib
import struct
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from typing import BinaryIO

from zlib_ng import zlib_ng

from stackbuild.oci.entries import Deflated
from stackbuild.oci.limits import BadArchive

LEVEL = 4
BLOCK_BYTES = 1 << 20
COMPRESSOR = f"zlib-ng {zlib_ng.ZLIBNG_VERSION}, level {LEVEL}"

_BLOCKS_IN_FLIGHT = 4
_SAMPLES = 4
_SAMPLE_BYTES = 8 << 10
_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # no name, no time, no operating system
_RAW = -15


def _trailer(crc32: int, size: int) -> bytes:
    return struct.pack("<II", crc32, size & 0xFFFFFFFF)


def _compresses_well(block: bytes) -> bool:
    """Return whether a sample of `block` shrinks by a quarter. Weights and media do not."""
    starts = range(0, len(block), BLOCK_BYTES // _SAMPLES)
    sample = b"".join(block[start : start + _SAMPLE_BYTES] for start in starts)
    return len(zlib_ng.compress(sample, LEVEL, _RAW)) < 0.75 * len(sample)


def _member(block: bytes, is_data: bool) -> bytes:
    level = 0 if is_data and not _compresses_well(block) else LEVEL
    compressed = zlib_ng.compress(block, level, _RAW)
    return _HEADER + compressed + _trailer(zlib_ng.crc32(block), len(block))


class GzipWriter:
    """A parallel gzip writer that hashes both its input and its output.

    With `is_data`, a block that would hardly shrink is stored as it is.
    """

    def __init__(self, output: BinaryIO, pool: Executor, *, is_data: bool = False) -> None:
        self._is_data = is_data
        self.plain_hash = hashlib.sha256()
        self.plain_size = 0
        self.compressed_hash = hashlib.sha256()
        self.compressed_size = 0
        self._output = output
        self._pool = pool
        self._buffer = bytearray()
        self._pending: deque[Future[bytes]] = deque()

    def write(self, data: bytes) -> None:
        self._buffer += data
        self.plain_size += len(data)
        while len(self._buffer) >= BLOCK_BYTES:
            self._submit(BLOCK_BYTES)

    def splice(self, content: Deflated, size: int) -> Iterator[bytes]:
        """Copy a deflate stream to the output, and yield its decompressed content.

        The content is hashed, and checked against `size` and its CRC.
        """
        self.flush()
        self._emit(_HEADER)
        inflater = zlib_ng.decompressobj(_RAW)
        crc32 = length = 0
        for chunk in content.stream:
            if inflater.eof:
                raise BadArchive("there is extra data after the end of a compressed file")
            plain = inflater.decompress(chunk, BLOCK_BYTES)
            while plain:
                length += len(plain)
                if length > size:
                    raise BadArchive("a file decompresses to more than its stated size")
                crc32 = zlib_ng.crc32(plain, crc32)
                self.plain_hash.update(plain)
                yield plain
                rest = inflater.unconsumed_tail
                plain = b"" if inflater.eof else inflater.decompress(rest, BLOCK_BYTES)
            self._emit(chunk)
        if not inflater.eof or inflater.unused_data or (length, crc32) != (size, content.crc32):
            raise BadArchive("a file does not match its stated size and CRC")
        self._emit(_trailer(crc32, size))
        self.plain_size += size

    def flush(self) -> None:
        """End the current block, and write all pending blocks."""
        if self._buffer:
            self._submit(len(self._buffer))
        while self._pending:
            self._emit(self._pending.popleft().result())

    def _submit(self, size: int) -> None:
        block = bytes(self._buffer[:size])
        del self._buffer[:size]
        self._pending.append(self._pool.submit(_member, block, self._is_data))
        self.plain_hash.update(block)
        if len(self._pending) > _BLOCKS_IN_FLIGHT:
            self._emit(self._pending.popleft().result())

    def _emit(self, data: bytes) -> None:
        self._output.write(data)
        self.compressed_hash.update(data)
        self.compressed_size += len(data)
