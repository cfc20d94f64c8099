"""Unpacks images on disk for the sandbox, and keeps the most recently used ones."""

from __future__ import annotations

import fcntl
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stackbuild.archive_errors import reading
from stackbuild.cache.directory import holding
from stackbuild.fileio import sha256_of_json
from stackbuild.oci.entries import Entry
from stackbuild.oci.layer import Layer, read_layer
from stackbuild.oci.rootfs import Unpacker
from stackbuild.runtime.interface import is_privileged
from stackbuild.workspace import Workspace

# An image uses a few roots, each with hard links to the one before it: see `_stages`.
KEPT_ROOTS = 6
_LARGE_BYTES = 32 << 20


def unpack(
    workspace: Workspace, layers: Sequence[Layer], root: Path, start: Path | None = None
) -> list[Entry]:
    """Unpack `layers` into `root`, on top of hard links to `start` if it is given.

    Returns the privileged entries, whose owners or modes could not be set on disk.
    """
    privileged: list[Entry] = []
    unpacker = Unpacker(root)
    total = sum(layer.unpacked_size for layer in layers)
    with workspace.task("unpack layers", total) as advance, reading("the image"):

        def tracked(entries: Iterable[Entry]) -> Iterator[Entry]:
            for entry in entries:
                yield entry
                advance(entry.size + 512)
                if is_privileged(entry):
                    privileged.append(entry.without_content())

        if start:
            unpacker.link_in(start)
        for layer in layers:
            unpacker.apply(tracked(read_layer(workspace.cache.blob_path(layer.sha256))))
    unpacker.finish()
    return privileged


@contextmanager
def kept_root(workspace: Workspace, layers: Sequence[Layer]) -> Iterator[Path]:
    """Yield a cached directory with `layers` unpacked. The caller must not write to it.

    After a change to a stack's files or environment variables, only the small layers are unpacked
    again.
    """
    cache = workspace.cache
    roots = cache.directory("roots")
    with ExitStack() as held:
        # Lock `roots`, so that another process cannot remove a root before this one has locked it.
        with ExitStack() as exclusive:
            with workspace.task("wait for another command that unpacks an image"):
                exclusive.enter_context(holding(roots))
            root, done = None, 0
            for count in _stages(roots, layers):
                home = _intact_or_unused_home(roots, layers[:count])
                if not home.exists():
                    with cache.scratch() as scratch:
                        (new := scratch / "home").mkdir(0o700)
                        unpack(workspace, layers[done:count], new / "root", root)
                        (new / "stamp").write_bytes(_stamp(new / "root"))
                        (new / "layers").write_text(" ".join(_ids(layers[:count])))
                        new.rename(home)
                held.enter_context(holding(home, fcntl.LOCK_SH))
                os.utime(home)
                root, done = home / "root", count
            _remove_oldest(workspace, roots)
        assert root
        yield root


def _stages(roots: Path, layers: Sequence[Layer]) -> list[int]:
    """Return after how many of `layers` a root is kept, in rising order.

    One root ends at the last large layer, and one has all of them. If the large layers are not
    unpacked yet, those that they share with a kept root get a root too, since more variants of the
    image are likely to follow, as they do in `repair`.
    """
    sizes = [layer.unpacked_size for layer in layers]
    large = max((n for n, size in enumerate(sizes, 1) if size > _LARGE_BYTES), default=len(layers))
    ids, kept = _ids(layers), [path.read_text().split() for path in roots.glob("*/layers")]
    stages = {large, len(layers)}
    if ids[:large] not in kept:
        unpacked = max((len(other) for other in kept if other == ids[: len(other)]), default=0)
        shared = max(n for n in range(large + 1) if not n or ids[:n] in (one[:n] for one in kept))
        stages.add(unpacked)
        if sum(sizes[unpacked:shared]) > _LARGE_BYTES:
            stages.add(shared)
    return sorted(stages - {0} or stages)


def _ids(layers: Sequence[Layer]) -> list[str]:
    return [layer.diff_id for layer in layers]


def _intact_or_unused_home(roots: Path, layers: Sequence[Layer]) -> Path:
    """Return the directory of an intact root for `layers`, or an unused path for a new one.

    A damaged root may still be in use, so it is skipped, and removed later when it is the oldest.
    """
    attempt = 0
    while True:
        home = roots / sha256_of_json([attempt, *_ids(layers)])
        with suppress(FileNotFoundError):
            if (home / "stamp").read_bytes() == _stamp(home / "root"):
                return home
        if not home.exists():
            return home
        attempt += 1


def _stamp(root: Path) -> bytes:
    """Return a hash that changes when a file is added, removed or written to.

    All unpacked files have the same old timestamp, so any write changes a modification time.
    """
    stamp = hashlib.sha256()
    for directory, directories, files in os.walk(root):
        directories.sort()
        for name in (*directories, *sorted(files)):
            status = os.lstat(f"{directory}/{name}")
            size = 0 if stat.S_ISDIR(status.st_mode) else status.st_size
            stamp.update(os.fsencode(f"{name}/{status.st_mode}/{size}/{status.st_mtime_ns}/"))
    return stamp.digest()


def _remove_oldest(workspace: Workspace, roots: Path) -> None:
    # The directory may contain files that do not belong to the cache.
    homes = sorted(roots.glob("[0-9a-f]" * 64), key=lambda path: path.stat().st_mtime)
    for old in homes[:-KEPT_ROOTS]:
        unused = holding(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
        task = workspace.task("remove an image that was unpacked earlier")
        with suppress(BlockingIOError), unused, task, workspace.cache.scratch() as scratch:
            old.rename(scratch / "old")
