"""Lists the architectures in a binary's .nv_fatbin section, from the headers alone."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from stackbuild.audit.window import BadBinary, Window

_CONTAINER_MAGIC = 0xBA55ED50
_CONTAINER_BYTES, _ENTRY_BYTES = 16, 48
_PTX, _MACHINE_CODE = 1, 2
# Code such as sm_90a runs on that one capability only.
_ONE_ARCHITECTURE = 0x100000
_MAX_HEADERS = 1_000_000


def gpu_code(window: Window, section: tuple[int, int] | None) -> tuple[dict[str, int], ...]:
    """How many pieces of machine code, and of PTX, it has for each capability such as "9.0a"."""
    found: dict[int, Counter[tuple[int, bool]]] = {_MACHINE_CODE: Counter(), _PTX: Counter()}
    position, size = section or (0, 0)
    section_end, container_end = position + size, position
    with suppress(BadBinary):
        for _ in range(_MAX_HEADERS):
            if position + _CONTAINER_BYTES > section_end:
                break
            if position < container_end:
                kind, header, payload, number, flags = window.unpack("<H2xIQ12xI8xQ", position)
                if header < _ENTRY_BYTES:
                    break
                if kind in found and 10 <= number < 1000:
                    found[kind][number, bool(flags & _ONE_ARCHITECTURE)] += 1
                position += header + payload
                continue
            magic, header, payload = window.unpack("<I2xHQ", position)
            if magic == _CONTAINER_MAGIC and header >= _CONTAINER_BYTES:
                position, container_end = position + header, position + header + payload
            else:
                # The linker pads between containers.
                position += 8 - position % 8
    return tuple(
        {f"{n // 10}.{n % 10}{'a' * is_exact}": codes[n, is_exact] for n, is_exact in sorted(codes)}
        for codes in found.values()
    )
