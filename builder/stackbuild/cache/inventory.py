"""What a cache holds, and when each thing was last needed.

The setting may point at any directory, so only names that the cache itself gives are looked at.
"""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stackbuild.cache.directory import RESOLVER, SCRATCH_PREFIX

_HASH = "[0-9a-f]{64}"
# For each directory of records, the kind that it is counted under, with the blobs that it makes.
RECORD_KINDS = {
    "layers": "layers",
    "bytecode": "bytecode",
    "layer-facts": "audits",
    "audits": "audits",
    **dict.fromkeys(("images", "reports", "checked", "bundles", "blob-places"), "records"),
    **dict.fromkeys(("vetted", "wheel-contents-1", "code-fingerprints"), "records"),
}
_MAKERS = ("layer-facts", "bytecode", "layers")
# Each one's directory, the pattern of its names, its kind, and whether it is a directory itself.
_PLACES = (
    ("blobs", _HASH, "downloads", False),
    ("partial", _HASH, "downloads", False),
    ("logs", r"[0-9a-f]{12}\.log", "records", False),
    ("roots", _HASH, "unpacked", True),
    ("bundles", _HASH, "unpacked", True),
    ("", RESOLVER, "resolver", True),
    ("scratch", rf"{SCRATCH_PREFIX}\w{{8}}", "scratch", True),
    *((directory, rf".*{_HASH}.*\.json", kind, False) for directory, kind in RECORD_KINDS.items()),
)
# In the order in which things of one age are given up.
KINDS = ("scratch", "unpacked", "resolver", "downloads", "bytecode", "audits", "layers", "records")
# These cannot be made again.
PERMANENT = ("evidence", "published", "locks", "vendor")


@dataclass(frozen=True)
class CacheItem:
    path: Path
    kind: str
    is_directory: bool
    size: int
    last_used: float
    # The hashes that a record names.
    needs: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        return self.path.name.removesuffix(".json")


def items_in(root: Path) -> list[CacheItem]:
    items = list(_found(root))
    used: dict[str, float] = defaultdict(float)
    for item in items:
        used[item.key] = max(used[item.key], item.last_used)

    def pass_on(directory: str) -> None:
        for record in (item for item in items if item.path.parent == root / directory):
            for key in record.needs:
                used[key] = max(used[key], used[record.key])

    pass_on("images")
    blobs = {item.key for item in items if item.path.parent == root / "blobs"}
    kinds: dict[Path, str] = {}
    for directory in _MAKERS:
        # A blob is of no use without the record by which it is found.
        for record in (item for item in items if item.path.parent == root / directory):
            for key in record.needs & blobs:
                used[record.key] = max(used[record.key], used[key])
                kinds[root / "blobs" / key] = record.kind
        pass_on(directory)
    return [replace(i, kind=kinds.get(i.path, i.kind), last_used=used[i.key]) for i in items]


def _found(root: Path) -> Iterator[CacheItem]:
    counted: set[int] = set()
    for directory, pattern, kind, is_directory in _PLACES:
        place = root / directory
        if not place.is_dir() or (directory and place.is_symlink()):
            continue
        for name in sorted(filter(re.compile(pattern).fullmatch, os.listdir(place))):
            path = place / name
            # Other processes are at work.
            with suppress(FileNotFoundError):
                status = path.lstat()
                if is_directory and stat.S_ISDIR(status.st_mode):
                    yield CacheItem(path, kind, True, tree_size(path, counted), status.st_mtime)
                elif not is_directory and stat.S_ISREG(status.st_mode):
                    text = path.read_text("latin-1") if directory in ("images", *_MAKERS) else ""
                    needs = frozenset(re.findall(f'"({_HASH})"', text))
                    yield CacheItem(path, kind, False, status.st_size, status.st_mtime, needs)


def tree_size(path: Path, counted: set[int]) -> int:
    """A file with several names counts once: `counted` has the inodes of those met so far."""
    size = 0
    for directory, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                status = os.lstat(f"{directory}/{name}")
                size += 0 if status.st_ino in counted else status.st_size
                if status.st_nlink > 1:
                    counted.add(status.st_ino)
    return size
