"""Lists the GPU architectures in a binary's .nv_fatbin section, reading only the headers."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from stackbuild.audit.window import BadBinary, Window

_CONTAINER_MAGIC = 0xBA55ED50
_CONTAINER_BYTES, _ENTRY_BYTES = 16, 48
_PTX, _MACHINE_CODE = 1, 2
# This flag marks code such as sm_90a, which runs on only that compute capability.
_ONE_ARCHITECTURE = 0x100000
_MAX_HEADERS = 1_000_000


def gpu_code(window: Window, section: tuple[int, int] | None) -> tuple[dict[str, int], ...]:
    """Count the machine code (SASS) and the PTX entries for each compute capability.

    `section` is the offset and size of .nv_fatbin. The result is two dictionaries, machine code
    first, with keys such as "8.6" and "9.0a".
    """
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
        {_capability(*key): counts[key] for key in sorted(counts)} for counts in found.values()
    )


def _capability(number: int, is_exact: bool) -> str:
    suffix = "a" if is_exact else ""
    return f"{number // 10}.{number % 10}{suffix}"
