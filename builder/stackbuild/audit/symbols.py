"""Reads a library's dynamic symbols in bulk, as keys that set operations can match.

A definition without a version has the key `name`. A versioned definition has `name@VERSION`, and
also `name@` if an unversioned reference binds to it. A reference has the key `name` or
`name@VERSION`.
"""

from __future__ import annotations

import os
import struct
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

from stackbuild.audit.elf import Elf
from stackbuild.audit.window import MAX_TABLE_BYTES, BadBinary

# These are named as in the ELF specification and its GNU extensions.
DT_PLTRELSZ = 2
DT_HASH = 4
DT_SYMTAB = 6
DT_RELA = 7
DT_RELASZ = 8
DT_JMPREL = 23
DT_GNU_HASH = 0x6FFFFEF5
DT_VERSYM = 0x6FFFFFF0
STB_LOCAL = 0
STB_WEAK = 2
VER_NDX_GLOBAL = 1
VERSYM_HIDDEN = 0x8000

# The tags that give the address and the size of each relocation table.
_RELOCATIONS = ((DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ))
_FIRST_VERSION = VER_NDX_GLOBAL + 1
_MAX_SYMBOLS = 2_000_000
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Symbols:
    """The keys of the symbols that a binary defines and needs."""

    defined: frozenset[bytes] = frozenset()
    # The undefined symbols that a relocation uses, except weak ones.
    needed: frozenset[bytes] = frozenset()

    def as_bytes(self) -> bytes:
        return b"\0\0".join(b"\0".join(sorted(keys)) for keys in (self.defined, self.needed))

    @classmethod
    def from_bytes(cls, data: bytes) -> Symbols:
        defined, _, needed = data.partition(b"\0\0")
        return cls(*(frozenset(part.split(b"\0")) - {b""} for part in (defined, needed)))


def unresolved(needed: Iterable[bytes], scope: list[frozenset[bytes]]) -> set[bytes]:
    """Return the keys in `needed` that no set of definitions in `scope` satisfies."""
    left = set(needed)
    for defined in scope:
        left = left - defined
    others = {key: key.partition(b"@")[0] if b"@" in key else key + b"@" for key in left}
    return {key for key, other in others.items() if not any(other in keys for keys in scope)}


def read_symbols(elf: Elf) -> Symbols:
    """Read the dynamic symbol table. Raises `BadBinary`."""
    if not elf.is_supported or DT_SYMTAB not in elf.tags:
        return Symbols()
    used = _used_by_relocations(elf)
    count = max(_hashed_count(elf), max(used, default=0) + 1)
    if count > _MAX_SYMBOLS:
        raise BadBinary("it claims to have millions of symbols")
    table = elf.window.read(elf.offset_of(elf.tags[DT_SYMTAB]), 24 * count)
    indexes = array("H", bytes(2 * count))
    if DT_VERSYM in elf.tags:
        indexes = array("H", elf.window.read(elf.offset_of(elf.tags[DT_VERSYM]), 2 * count))
    # VER_NDX_GLOBAL means unversioned, although its definition carries the library's name.
    names = {index: name for index, name in elf.version_definitions() if index > VER_NDX_GLOBAL}
    names |= {index & ~VERSYM_HIDDEN: name for index, _, name, _ in elf.version_needs()}
    suffixes = {index: b"@" + os.fsencode(name) for index, name in names.items()}
    strings, budget = elf.strings, 2 * MAX_TABLE_BYTES
    defined, needed = [], []
    for number, (start, info, section) in enumerate(struct.iter_unpack("<IBxH16x", table)):
        binding = info >> 4
        if binding == STB_LOCAL or not (section or (number in used and binding != STB_WEAK)):
            continue
        name, index = strings[start : strings.find(b"\0", start)], indexes[number]
        suffix = suffixes.get(index & ~VERSYM_HIDDEN, b"")
        budget -= len(name) + len(suffix)
        if not name or budget < 0:
            raise BadBinary("the names of its symbols are not valid")
        if not section:
            needed.append(name + suffix)
            continue
        defined.append(name + suffix)
        if suffix and (not index & VERSYM_HIDDEN or index == VERSYM_HIDDEN | _FIRST_VERSION):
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
    """Return the number of symbols according to the hash table.

    ELF does not state the length of the symbol table. It ends where the hash table's last chain
    ends.
    """
    window = elf.window
    if DT_GNU_HASH not in elf.tags:
        has_table = DT_HASH in elf.tags
        return int(window.unpack("<4xI", elf.offset_of(elf.tags[DT_HASH]))[0]) if has_table else 0
    start = elf.offset_of(elf.tags[DT_GNU_HASH])
    buckets, first, filter_words = window.unpack("<III", start)
    start += 16 + 8 * filter_words
    last = max(array("I", window.read(start, 4 * buckets)), default=0)
    if last < first or not last:
        return 0
    chains = start + 4 * buckets - 4 * first
    while last <= _MAX_SYMBOLS and not window.unpack("<I", chains + 4 * last)[0] & 1:
        last += 1
    return last + 1
