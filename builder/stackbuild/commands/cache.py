"""The `cache` and `cache prune` commands."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

from stackbuild.cache.inventory import PERMANENT, items_in, tree_size
from stackbuild.cache.pruning import Pruned, remove_items, size_by_kind
from stackbuild.findings import BadInput, error, explaining_os_errors
from stackbuild.settings import Settings, load_settings

DEFAULT_DAYS = 30


@dataclass(frozen=True)
class CacheUsage:
    """The cache's location and size."""

    # The cache directory.
    path: Path
    # The size in bytes of each kind of content, such as "downloads" or "layers".
    kinds: dict[str, int]

    @property
    def size(self) -> int:
        """The total size in bytes."""
        return sum(self.kinds.values())


@explaining_os_errors()
def cache_usage(*, settings: Settings | None = None) -> CacheUsage:
    """Return where the cache is, and how much space each kind of content takes."""
    root = (settings or load_settings()).cache
    permanent = {name: tree_size(root / name, set()) for name in PERMANENT}
    return CacheUsage(root, size_by_kind(items_in(root)) | permanent)


@explaining_os_errors()
def prune_cache(
    *,
    everything: bool = False,
    older_than: float | None = None,
    max_size: int | None = None,
    dry_run: bool = False,
    settings: Settings | None = None,
) -> Pruned:
    """Free space in the cache. This is safe while other commands are running.

    - `older_than` removes what has not been used for this many days. It is 30 if neither limit is
      given.
    - `max_size` then removes the least recently used items, until at most this many bytes remain.
    - `everything` removes all that can be downloaded or built again.
    - `dry_run` only reports what would be removed.

    Files left by killed commands are always removed. Test evidence, publication records, locks and
    vendors' files are never removed, and do not count towards `max_size`.

    Raises `BadInput` if a limit is negative, or is combined with `everything`.
    """
    limits = [limit for limit in (older_than, max_size) if limit is not None]
    if everything and limits:
        message = "--all cannot be used with --older-than or --max-size"
        raise BadInput(error("usage", message, "give either --all or the limits"))
    if not all(limit >= 0 for limit in limits):
        raise BadInput(error("usage", "an age or a size must be 0 or more", "see --help"))
    days = older_than if limits else DEFAULT_DAYS
    cutoff = float("-inf") if days is None else time.time() - days * 86400
    root = (settings or load_settings()).cache
    return remove_items(
        root, everything=everything, cutoff=cutoff, max_size=max_size, dry_run=dry_run
    )
