"""A library's dynamic symbols, read in bulk, as keys that set operations can match.

A definition is `name` if it has no version. Else it is `name@VERSION`, and also `name@` if it is
the one that a reference with no version gets. A reference is `name` or `name@VERSION`.
"""

from __future__ import annotations

import os
import struct
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

from stackbuild.audit.elf import Elf
from stackbuild.audit.window import MAX_TABLE_BYTES, BadBinary

_HASH, _SYMTAB, _GNU_HASH, _VERSYM = 4, 6, 0x6FFFFEF5, 0x6FFFFFF0
# The tags of each table's address and size.
_RELOCATIONS = ((7, 8), (23, 2))
_LOCAL, _WEAK = 0, 2
_HIDDEN, _FIRST_VERSION = 0x8000, 2
_MAX_SYMBOLS = 2_000_000
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Symbols:
    defined: frozenset[bytes] = frozenset()
    # Those that a relocation uses, and that may not be absent.
    needed: frozenset[bytes] = frozenset()

    def as_bytes(self) -> bytes:
        return b"\0\0".join(b"\0".join(sorted(keys)) for keys in (self.defined, self.needed))

    @classmethod
    def from_bytes(cls, data: bytes) -> Symbols:
        defined, _, needed = data.partition(b"\0\0")
        return cls(*(frozenset(part.split(b"\0")) - {b""} for part in (defined, needed)))


def unresolved(needed: Iterable[bytes], scope: list[frozenset[bytes]]) -> set[bytes]:
    left = set(needed)
    for defined in scope:
        left = left - defined
    others = {key: key.partition(b"@")[0] if b"@" in key else key + b"@" for key in left}
    return {key for key, other in others.items() if not any(other in keys for keys in scope)}


def read_symbols(elf: Elf) -> Symbols:
    if not elf.is_supported or _SYMTAB not in elf.tags:
        return Symbols()
    used = _used_by_relocations(elf)
    count = max(_hashed_count(elf), max(used, default=0) + 1)
    if count > _MAX_SYMBOLS:
        raise BadBinary("it claims to have millions of symbols")
    table = elf.window.read(elf.offset_of(elf.tags[_SYMTAB]), 24 * count)
    indexes = array("H", bytes(2 * count))
    if _VERSYM in elf.tags:
        indexes = array("H", elf.window.read(elf.offset_of(elf.tags[_VERSYM]), 2 * count))
    # Index 1 stands for no version, though a definition gives it the library's name.
    names = {index: name for index, name in elf.version_definitions() if index > 1}
    names |= {index & ~_HIDDEN: name for index, _, name, _ in elf.version_needs()}
    suffixes = {index: b"@" + os.fsencode(name) for index, name in names.items()}
    strings, budget = elf.strings, 2 * MAX_TABLE_BYTES
    defined, needed = [], []
    for number, (start, info, section) in enumerate(struct.iter_unpack("<IBxH16x", table)):
        binding = info >> 4
        if binding == _LOCAL or not (section or (number in used and binding != _WEAK)):
            continue
        name, index = strings[start : strings.find(b"\0", start)], indexes[number]
        suffix = suffixes.get(index & ~_HIDDEN, b"")
        budget -= len(name) + len(suffix)
        if not name or budget < 0:
            raise BadBinary("the names of its symbols are not valid")
        if not section:
            needed.append(name + suffix)
            continue
        defined.append(name + suffix)
        if suffix and (not index & _HIDDEN or index == _HIDDEN | _FIRST_VERSION):
            defined.append(name + b"@")
    return Symbols(frozenset(defined), frozenset(needed))


def _used_by_relocations(elf: Elf) -> set[int]:
    used: set[int] = set()
    for address, size in _RELOCATIONS:
        rows = elf.tags.get(size, 0) // 24 if address in elf.tags else 0
        for first in range(0, rows, _ROWS_AT_ONCE):
            offset = elf.offset_of(elf.tags[address]) + 24 * first
            words = array("I", elf.window.read(offset, 24 * min(_ROWS_AT_ONCE, rows - first)))
            used.update(words[3::6])
    return used


def _hashed_count(elf: Elf) -> int:
    """The table of symbols has no stated length. The hash table's last chain ends where it does."""
    window = elf.window
    if _GNU_HASH not in elf.tags:
        has_table = _HASH in elf.tags
        return int(window.unpack("<4xI", elf.offset_of(elf.tags[_HASH]))[0]) if has_table else 0
    start = elf.offset_of(elf.tags[_GNU_HASH])
    buckets, first, filter_words = window.unpack("<III", start)
    start += 16 + 8 * filter_words
    last = max(array("I", window.read(start, 4 * buckets)), default=0)
    if last < first or not last:
        return 0
    chains = start + 4 * buckets - 4 * first
    while last <= _MAX_SYMBOLS and not window.unpack("<I", chains + 4 * last)[0] & 1:
        last += 1
    return last + 1
