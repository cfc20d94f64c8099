"""Reads the parts of a 64-bit ELF file that the loader uses: segments and the dynamic section."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from stackbuild.audit.gpu_code import gpu_code
from stackbuild.audit.window import BadBinary, NotDynamic, NotElf, Window

MAGIC = b"\x7fELF"

# CPU architectures by e_machine.
_MACHINES = {62: "x86_64", 183: "aarch64"}
_OTHER_MACHINES = {3: "i386", 21: "ppc64", 22: "s390x", 40: "32-bit arm", 243: "riscv"}

# These are named as in the ELF specification and <elf.h>.
ELFCLASS64 = 2
ELFDATA2LSB = 1
ELFDATA2MSB = 2
ET_EXEC = 2
ET_DYN = 3
PT_LOAD = 1
PT_DYNAMIC = 2
PT_INTERP = 3
DT_NULL = 0
DT_NEEDED = 1
DT_STRTAB = 5
DT_STRSZ = 10
DT_SONAME = 14
DT_RPATH = 15
DT_RUNPATH = 29
DT_FLAGS_1 = 0x6FFFFFFB
DT_VERDEF = 0x6FFFFFFC
DT_VERNEED = 0x6FFFFFFE
DF_1_NODEFLIB = 0x800
DF_1_PIE = 0x8000000
VER_FLG_WEAK = 2

_MAX_NAME_BYTES = 1 << 16
_MAX_ENTRIES = 2000


@dataclass(frozen=True)
class Binary:
    """What the audit needs to know about an ELF file, apart from its symbols."""

    machine: str
    is_program: bool = False
    interpreter: str | None = None
    soname: str | None = None
    needed: list[str] = field(default_factory=list)
    rpath: str | None = None
    runpath: str | None = None
    skips_default_directories: bool = False
    # The symbol versions that it defines, and those that it needs of each library.
    versions: list[str] = field(default_factory=list)
    needed_versions: dict[str, list[str]] = field(default_factory=dict)
    # The number of SASS (machine code) and PTX entries for each compute capability.
    machine_code: dict[str, int] = field(default_factory=dict)
    ptx: dict[str, int] = field(default_factory=dict)
    # The library's version, if the binary states it. Only NCCL's is read.
    release: str | None = None


class Elf:
    """A parser for one ELF file. It raises `BadBinary` where the file is malformed."""

    def __init__(self, window: Window) -> None:
        self.window = window
        if window.size < len(MAGIC) or window.read(0, len(MAGIC)) != MAGIC:
            raise NotElf(window.size)
        word_size, byte_order = window.read(4, 2)
        self._kind, number = window.unpack(">HH" if byte_order == ELFDATA2MSB else "<HH", 16)
        is_64_bit_little_endian = (word_size, byte_order) == (ELFCLASS64, ELFDATA2LSB)
        self.is_supported = is_64_bit_little_endian and number in _MACHINES
        other = _OTHER_MACHINES.get(number, "an unknown CPU architecture")
        self.machine = _MACHINES[number] if self.is_supported else other

    def binary(self) -> Binary:
        """Describe the file. For an unsupported CPU architecture, only `machine` is set."""
        if not self.is_supported:
            return Binary(self.machine)
        if self._kind not in (ET_EXEC, ET_DYN):
            raise BadBinary("it is neither a library nor a program")
        if self._kind == ET_DYN and not self._dynamic:
            raise NotDynamic
        flags = self.tags.get(DT_FLAGS_1, 0)
        soname, rpath, runpath = (
            self.string(self.tags[tag]) if tag in self.tags else None
            for tag in (DT_SONAME, DT_RPATH, DT_RUNPATH)
        )
        needed_versions: dict[str, list[str]] = {}
        for _, library, version, is_weak in self.version_needs():
            if not is_weak:
                needed_versions.setdefault(library, []).append(version)
        interpreters = [
            os.fsdecode(self.window.read(offset, min(size, 4096)).partition(b"\0")[0])
            for kind, offset, _, size in self._segments
            if kind == PT_INTERP
        ]
        machine_code, ptx = gpu_code(self.window, self._sections.get(b".nv_fatbin"))
        return Binary(
            machine=self.machine,
            is_program=self._kind == ET_EXEC or bool(flags & DF_1_PIE),
            interpreter=next(iter(interpreters), None),
            soname=soname,
            needed=[self.string(value) for tag, value in self._dynamic if tag == DT_NEEDED],
            rpath=rpath,
            runpath=runpath,
            skips_default_directories=bool(flags & DF_1_NODEFLIB),
            versions=[name for _, name in self.version_definitions()],
            needed_versions=needed_versions,
            machine_code=machine_code,
            ptx=ptx,
            release=self._nccl_release() if (soname or "").startswith("libnccl.so") else None,
        )

    def offset_of(self, address: int) -> int:
        """Convert a virtual address to an offset in the file."""
        for kind, offset, start, size in self._segments:
            if kind == PT_LOAD and start <= address < start + size:
                return offset + address - start
        raise BadBinary("it refers to an address outside its segments")

    @cached_property
    def tags(self) -> dict[int, int]:
        """The values of the dynamic section by tag. Of a repeated tag, the last is kept."""
        return dict(self._dynamic)

    @cached_property
    def strings(self) -> bytes:
        """The dynamic string table."""
        if DT_STRTAB not in self.tags:
            raise BadBinary("it has no string table")
        return self.window.read(self.offset_of(self.tags[DT_STRTAB]), self.tags.get(DT_STRSZ, 0))

    def string(self, start: int) -> str:
        """Return the string at offset `start` of the dynamic string table."""
        end = self.strings.find(b"\0", start, start + _MAX_NAME_BYTES) if start < 2**32 else -1
        if end < 0:
            raise BadBinary("a name is outside its string table")
        return os.fsdecode(self.strings[start:end])

    def version_definitions(self) -> Iterator[tuple[int, str]]:
        """Yield the index and name of each symbol version that the file defines."""
        start = self.offset_of(self.tags[DT_VERDEF]) if DT_VERDEF in self.tags else None
        for offset, (index, names) in self._chain(start, "<4xH6xII"):
            yield index, self.string(self.window.unpack("<I", offset + names)[0])

    def version_needs(self) -> Iterator[tuple[int, str, str, bool]]:
        """Yield the index, library and name of each needed version, and whether it is weak."""
        start = self.offset_of(self.tags[DT_VERNEED]) if DT_VERNEED in self.tags else None
        count = 0
        for offset, (library, first) in self._chain(start, "<4xIII"):
            for _, (flags, index, name) in self._chain(offset + first, "<4xHHII"):
                if (count := count + 1) > _MAX_ENTRIES:
                    raise BadBinary("its list of symbol versions is too long")
                yield index, self.string(library), self.string(name), bool(flags & VER_FLG_WEAK)

    def _chain(self, offset: int | None, layout: str) -> Iterator[tuple[int, list[int]]]:
        """Yield the offset and fields of each record in a linked list.

        A record's last field is the distance to the next record, and is not yielded.
        """
        for _ in range(_MAX_ENTRIES):
            if offset is None:
                return
            *values, distance = self.window.unpack(layout, offset)
            yield offset, values
            offset = offset + distance if distance else None
        raise BadBinary("its list of symbol versions is too long")

    @cached_property
    def _segments(self) -> list[tuple[int, int, int, int]]:
        """The type, file offset, address and size in the file of each segment."""
        start, entry_size, count = self.window.unpack("<Q14xHH", 32)
        if entry_size != 56 or not 0 < count <= _MAX_ENTRIES:
            raise BadBinary("its program header table is not valid")
        segments = list(struct.iter_unpack("<I4xQQ8xQ16x", self.window.read(start, 56 * count)))
        for kind, offset, _, size in segments:
            if kind == PT_LOAD and size and offset + size > self.window.size:
                raise BadBinary("it is truncated")
        return segments

    @cached_property
    def _dynamic(self) -> list[tuple[int, int]]:
        entries: list[tuple[int, int]] = []
        for kind, _, address, size in self._segments:
            if kind == PT_DYNAMIC and size and not entries:
                count = min(size // 16, _MAX_ENTRIES)
                table = self.window.read(self.offset_of(address), 16 * count)
                for tag, value in struct.iter_unpack("<qQ", table):
                    if tag == DT_NULL:
                        break
                    entries.append((tag, value))
        return entries

    @cached_property
    def _sections(self) -> dict[bytes, tuple[int, int]]:
        """The offset and size of each section, by name.

        The loader ignores sections, so a damaged section table is not an error.
        """
        with suppress(BadBinary, IndexError):
            start, count, names_index = self.window.unpack("<Q12xHH", 40)
            rows = list(struct.iter_unpack("<I20xQQ24x", self.window.read(start, 64 * count)))
            names = self.window.read(*rows[names_index][1:])
            return {names[at : at + 16].partition(b"\0")[0]: (offset, n) for at, offset, n in rows}
        return {}

    def _nccl_release(self) -> str | None:
        with suppress(BadBinary):
            constants = self.window.read(*self._sections.get(b".rodata", (0, 0)))
            if match := re.search(rb"NCCL version (\d{1,3}\.\d{1,3}\.\d{1,3})", constants):
                return match[1].decode()
        return None
