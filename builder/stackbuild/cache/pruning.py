"""Removes old items from the cache, and leaves alone what a running command has claimed."""

from __future__ import annotations

import fcntl
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stackbuild.cache.directory import CLAIMS, SCRATCH_PREFIX, holding
from stackbuild.cache.inventory import KINDS, CacheItem, items_in
from stackbuild.fileio import remove_tree
from stackbuild.findings import Unavailable, error

PATIENCE_SECONDS = 10.0
_AT_ONCE = 100
_IF_FREE = fcntl.LOCK_EX | fcntl.LOCK_NB


@dataclass(frozen=True)
class Pruned:
    path: Path
    dry_run: bool
    # Bytes, by kind.
    kinds: dict[str, int]
    # Bytes that would have gone too, had no running command needed them.
    in_use: int
    # Bytes that are left, without the parts that are never pruned.
    remaining: int

    @property
    def freed(self) -> int:
        return sum(self.kinds.values())


def remove_items(
    root: Path, *, everything: bool, cutoff: float, max_size: int | None, dry_run: bool
) -> Pruned:
    """Remove what was last used before `cutoff`, and then the oldest down to `max_size` bytes."""
    items = items_in(root)
    items.sort(key=lambda i: (i.kind != "scratch", i.last_used, KINDS.index(i.kind)))
    remaining = sum(item.size for item in items)

    def is_due(item: CacheItem) -> bool:
        is_over = max_size is not None and remaining > max_size
        return everything or is_over or item.kind == "scratch" or item.last_used < cutoff

    needs = {item.key: item.needs for item in items if item.needs}
    gone, in_use = [], 0
    for start in range(0, len(items), _AT_ONCE):
        batch = items[start : start + _AT_ONCE]
        if not any(map(is_due, batch)):
            break
        # Others wait only for names to go. The slow freeing of space comes after.
        with ExitStack() as freeing, _no_new_claims(root / "scratch", dry_run):
            claimed = _claims(root / "scratch")
            claimed.update(*(needs.get(key, ()) for key in list(claimed)))
            for item in filter(is_due, batch):
                try:
                    if item.key in claimed:
                        raise BlockingIOError
                    _take(root, item, freeing, dry_run)
                    gone.append(item)
                except BlockingIOError:
                    in_use += item.size
                    continue
                except FileNotFoundError:
                    pass
                remaining -= item.size
    return Pruned(root, dry_run, size_by_kind(gone), in_use, remaining)


def size_by_kind(items: Sequence[CacheItem]) -> dict[str, int]:
    return {kind: sum(item.size for item in items if item.kind == kind) for kind in KINDS}


@contextmanager
def _no_new_claims(scratch: Path, dry_run: bool) -> Iterator[None]:
    if not dry_run:
        scratch.mkdir(exist_ok=True)
    deadline = time.monotonic() + PATIENCE_SECONDS
    with ExitStack() as held:
        while scratch.exists():
            with suppress(BlockingIOError):
                held.enter_context(holding(scratch, _IF_FREE))
                break
            if time.monotonic() > deadline:
                message = f"another process keeps {scratch} locked"
                fix = "resume or end the stackbuild that is stopped, and prune again"
                raise Unavailable(error("cache-busy", message, fix))
            time.sleep(0.005)
        yield


def _claims(scratch: Path) -> set[str]:
    claimed: set[str] = set()
    for directory in scratch.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(FileNotFoundError, NotADirectoryError):
            try:
                with holding(directory, _IF_FREE):
                    pass
            except BlockingIOError:
                claimed.update((directory / CLAIMS).read_text("latin-1").split("\n"))
    return claimed


def _take(root: Path, item: CacheItem, freeing: ExitStack, dry_run: bool) -> None:
    """Raises `BlockingIOError` for a download, a root or a scratch directory that is held."""
    with ExitStack() as held:
        if item.path.parent == root / "roots":
            held.enter_context(holding(item.path.parent, _IF_FREE))
        freeing.enter_context(holding(item.path, _IF_FREE))
        if dry_run:
            return
        if not item.is_directory:
            os.unlink(item.path)
            return
        # Half a directory must never be in place. Nothing is written, since the disk may be full.
        aside = item.path.rename(root / "scratch" / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}")
        freeing.callback(remove_tree, aside)
