"""Reads what the loader reads of a 64-bit ELF file: its segments and its dynamic section."""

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

_MACHINES = {62: "x86_64", 183: "aarch64"}
_OTHER_MACHINES = {3: "i386", 21: "ppc64", 22: "s390x", 40: "32-bit arm", 243: "riscv"}
_EXECUTABLE, _SHARED = 2, 3
_LOAD, _DYNAMIC, _INTERPRETER = 1, 2, 3
_NEEDED, _STRTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 5, 10, 14, 15, 29
_FLAGS_1, _VERDEF, _VERNEED = 0x6FFFFFFB, 0x6FFFFFFC, 0x6FFFFFFE
_NO_DEFAULT_DIRECTORIES, _PIE = 0x800, 0x8000000
_WEAK_VERSION = 2
_MAX_NAME_BYTES = 1 << 16
_MAX_ENTRIES = 2000


@dataclass(frozen=True)
class Binary:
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
    # How many pieces of GPU code it has for each capability.
    machine_code: dict[str, int] = field(default_factory=dict)
    ptx: dict[str, int] = field(default_factory=dict)
    # Where the binary says which release it is.
    release: str | None = None


class Elf:
    def __init__(self, window: Window) -> None:
        self.window = window
        if window.size < len(MAGIC) or window.read(0, len(MAGIC)) != MAGIC:
            raise NotElf(window.size)
        word_size, byte_order = window.read(4, 2)
        self._kind, number = window.unpack(">HH" if byte_order == 2 else "<HH", 16)
        self.is_supported = (word_size, byte_order) == (2, 1) and number in _MACHINES
        other = _OTHER_MACHINES.get(number, "an unknown processor")
        self.machine = _MACHINES[number] if self.is_supported else other

    def binary(self) -> Binary:
        if not self.is_supported:
            return Binary(self.machine)
        if self._kind not in (_EXECUTABLE, _SHARED):
            raise BadBinary("it is neither a library nor a program")
        if self._kind == _SHARED and not self._dynamic:
            raise NotDynamic
        flags = self.tags.get(_FLAGS_1, 0)
        soname, rpath, runpath = (
            self.string(self.tags[tag]) if tag in self.tags else None
            for tag in (_SONAME, _RPATH, _RUNPATH)
        )
        needed_versions: dict[str, list[str]] = {}
        for _, library, version, is_weak in self.version_needs():
            if not is_weak:
                needed_versions.setdefault(library, []).append(version)
        interpreters = [
            os.fsdecode(self.window.read(offset, min(size, 4096)).partition(b"\0")[0])
            for kind, offset, _, size in self._segments
            if kind == _INTERPRETER
        ]
        machine_code, ptx = gpu_code(self.window, self._sections.get(b".nv_fatbin"))
        return Binary(
            self.machine,
            self._kind == _EXECUTABLE or bool(flags & _PIE),
            next(iter(interpreters), None),
            soname,
            [self.string(value) for tag, value in self._dynamic if tag == _NEEDED],
            rpath,
            runpath,
            bool(flags & _NO_DEFAULT_DIRECTORIES),
            [name for _, name in self.version_definitions()],
            needed_versions,
            machine_code,
            ptx,
            self._nccl_release() if (soname or "").startswith("libnccl.so") else None,
        )

    def offset_of(self, address: int) -> int:
        for kind, offset, start, size in self._segments:
            if kind == _LOAD and start <= address < start + size:
                return offset + address - start
        raise BadBinary("it points outside its segments")

    @cached_property
    def tags(self) -> dict[int, int]:
        return dict(self._dynamic)

    @cached_property
    def strings(self) -> bytes:
        if _STRTAB not in self.tags:
            raise BadBinary("it has no table of names")
        return self.window.read(self.offset_of(self.tags[_STRTAB]), self.tags.get(_STRSZ, 0))

    def string(self, start: int) -> str:
        end = self.strings.find(b"\0", start, start + _MAX_NAME_BYTES) if start < 2**32 else -1
        if end < 0:
            raise BadBinary("a name lies outside its table of names")
        return os.fsdecode(self.strings[start:end])

    def version_definitions(self) -> Iterator[tuple[int, str]]:
        """Each version's index and name."""
        start = self.offset_of(self.tags[_VERDEF]) if _VERDEF in self.tags else None
        for offset, (index, names) in self._chain(start, "<4xH6xII"):
            yield index, self.string(self.window.unpack("<I", offset + names)[0])

    def version_needs(self) -> Iterator[tuple[int, str, str, bool]]:
        """Each version's index, library and name, and whether it may be absent."""
        start = self.offset_of(self.tags[_VERNEED]) if _VERNEED in self.tags else None
        count = 0
        for offset, (library, first) in self._chain(start, "<4xIII"):
            for _, (flags, index, name) in self._chain(offset + first, "<4xHHII"):
                if (count := count + 1) > _MAX_ENTRIES:
                    raise BadBinary("its list of versions has no end")
                yield index, self.string(library), self.string(name), bool(flags & _WEAK_VERSION)

    def _chain(self, offset: int | None, layout: str) -> Iterator[tuple[int, list[int]]]:
        """Records whose last field is the distance to the next."""
        for _ in range(_MAX_ENTRIES):
            if offset is None:
                return
            *values, distance = self.window.unpack(layout, offset)
            yield offset, values
            offset = offset + distance if distance else None
        raise BadBinary("its list of versions has no end")

    @cached_property
    def _segments(self) -> list[tuple[int, int, int, int]]:
        """Each one's kind, offset, address, and size in the file."""
        start, entry_size, count = self.window.unpack("<Q14xHH", 32)
        if entry_size != 56 or not 0 < count <= _MAX_ENTRIES:
            raise BadBinary("its table of segments is not valid")
        segments = list(struct.iter_unpack("<I4xQQ8xQ16x", self.window.read(start, 56 * count)))
        if any(k == _LOAD and size and at + size > self.window.size for k, at, _, size in segments):
            raise BadBinary("it is cut short")
        return segments

    @cached_property
    def _dynamic(self) -> list[tuple[int, int]]:
        entries: list[tuple[int, int]] = []
        for kind, _, address, size in self._segments:
            if kind == _DYNAMIC and size and not entries:
                count = min(size // 16, _MAX_ENTRIES)
                table = self.window.read(self.offset_of(address), 16 * count)
                for tag, value in struct.iter_unpack("<qQ", table):
                    if not tag:
                        break
                    entries.append((tag, value))
        return entries

    @cached_property
    def _sections(self) -> dict[bytes, tuple[int, int]]:
        """Each one's offset and size. The loader ignores them, so damage here is no fault."""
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
