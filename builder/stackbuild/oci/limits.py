"""Limits how much an untrusted archive may unpack to. docs/findings.md lists these limits."""

from __future__ import annotations

from stackbuild.fileio import human_size

# Real packages unpack to 2 to 20 times their size. The allowance covers small ones full of zeros.
ALLOWANCE_BYTES = 1 << 30
MAX_RATIO = 200
ALLOWANCE_ENTRIES = 100_000
_PACKED_BYTES_PER_ENTRY = 16
# The limit for a file that is held in memory: metadata, a module or a script.
MAX_WHOLE_BYTES = 64 << 20
MAX_HEADER_BYTES = 1 << 20
MAX_PATH_LENGTH = 4096
MAX_PATH_DEPTH = 128


class BadArchive(ValueError):
    """An archive is damaged, or would write outside its target."""


def check_expansion(packed: int, unpacked: int, entries: int = 0) -> None:
    """Raise `BadArchive` if `packed` bytes would unpack to too many bytes or entries."""
    if unpacked > ALLOWANCE_BYTES + MAX_RATIO * packed:
        outcome = f"{human_size(unpacked)} or more"
    elif entries > ALLOWANCE_ENTRIES + packed // _PACKED_BYTES_PER_ENTRY:
        outcome = f"{entries} files or more"
    else:
        return
    raise BadArchive(f"it is a decompression bomb: {human_size(packed)} would unpack to {outcome}")


def check_whole(name: str, size: int, limit: int = MAX_WHOLE_BYTES) -> None:
    """Raise `BadArchive` if a file is too large to read into memory."""
    if size > limit:
        raise BadArchive(
            f"{name} must be read into memory, but its size of {human_size(size)} "
            f"is over the limit of {human_size(limit)}"
        )
