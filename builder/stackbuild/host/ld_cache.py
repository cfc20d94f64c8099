"""Reads glibc's ld.so.cache."""

from __future__ import annotations

import os
import struct

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER_BYTES, _ENTRY = 48, struct.Struct("<iII4xQ")
_FLAGS_OF_MACHINE = {"x86_64": 0x303, "aarch64": 0xA03}
_MAX_PATH = 4096


def read_cache(data: bytes, machine: str) -> dict[str, str]:
    """Map each library name in an ld.so.cache to its path, for the CPU architecture `machine`.

    Entries for particular CPU features (glibc-hwcaps) are left out.
    """
    # Before glibc 2.32, a table in an older format comes first.
    _, magic, rest = data.partition(_MAGIC)
    table = magic + rest
    count = min(int.from_bytes(rest[:4], "little"), (len(table) - _HEADER_BYTES) // _ENTRY.size)

    def string(start: int) -> str:
        return os.fsdecode(table[start : start + _MAX_PATH].partition(b"\0")[0])

    paths: dict[str, str] = {}
    for index in range(count):
        flags, name, path, hardware = _ENTRY.unpack_from(table, _HEADER_BYTES + index * _ENTRY.size)
        if flags == _FLAGS_OF_MACHINE.get(machine) and not hardware:
            paths.setdefault(string(name), string(path))
    return paths
