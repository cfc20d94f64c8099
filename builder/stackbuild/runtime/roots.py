"""Images unpacked on disk, for the sandbox."""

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

# An image takes two: one up to its last large layer, and one of links to that with the rest on top.
KEPT_ROOTS = 6
_LARGE_BYTES = 32 << 20


def unpack(
    workspace: Workspace, layers: Sequence[Layer], root: Path, start: Path | None = None
) -> list[Entry]:
    """Gives the entries that could not be put on disk as they are."""
    privileged: list[Entry] = []
    unpacker = Unpacker(root)
    total = sum(layer.unpacked_size for layer in layers)
    with workspace.task("unpack layers", total) as advance, reading("the image"):

        def noting(entries: Iterable[Entry]) -> Iterator[Entry]:
            for entry in entries:
                yield entry
                advance(entry.size + 512)
                if is_privileged(entry):
                    privileged.append(entry.without_content())

        if start:
            unpacker.link_in(start)
        for layer in layers:
            unpacker.apply(noting(read_layer(workspace.cache.blob_path(layer.sha256))))
    unpacker.finish()
    return privileged


@contextmanager
def kept_root(workspace: Workspace, layers: Sequence[Layer]) -> Iterator[Path]:
    """Never written to. An edit of a stack's files or variables unpacks only the small layers."""
    cache = workspace.cache
    roots = cache.directory("roots")
    large = max(
        (n for n, layer in enumerate(layers, 1) if layer.unpacked_size > _LARGE_BYTES), default=0
    )
    with ExitStack() as held:
        # Holding `roots` keeps another process from dropping one before it is held.
        with holding(roots):
            root, done = None, 0
            for count in sorted({large or len(layers), len(layers)}):
                home = _sound_or_free_home(roots, layers[:count])
                if not home.exists():
                    with cache.scratch() as scratch:
                        (new := scratch / "home").mkdir(0o700)
                        unpack(workspace, layers[done:count], new / "root", root)
                        (new / "stamp").write_bytes(_stamp(new / "root"))
                        new.rename(home)
                held.enter_context(holding(home, fcntl.LOCK_SH))
                os.utime(home)
                root, done = home / "root", count
            _drop_the_oldest(workspace, roots)
        assert root
        yield root


def _sound_or_free_home(roots: Path, layers: Sequence[Layer]) -> Path:
    """A damaged root may still be in use, so it is passed over and left to grow old."""
    attempt = 0
    while True:
        home = roots / sha256_of_json([attempt, *(layer.diff_id for layer in layers)])
        with suppress(FileNotFoundError):
            if (home / "stamp").read_bytes() == _stamp(home / "root"):
                return home
        if not home.exists():
            return home
        attempt += 1


def _stamp(root: Path) -> bytes:
    """Changes when a file is added, removed or written to, since all have one time long past."""
    stamp = hashlib.sha256()
    for directory, directories, files in os.walk(root):
        directories.sort()
        for name in (*directories, *sorted(files)):
            status = os.lstat(f"{directory}/{name}")
            size = 0 if stat.S_ISDIR(status.st_mode) else status.st_size
            stamp.update(os.fsencode(f"{name}/{status.st_mode}/{size}/{status.st_mtime_ns}/"))
    return stamp.digest()


def _drop_the_oldest(workspace: Workspace, roots: Path) -> None:
    # The directory may hold things that are not the cache's.
    homes = sorted(roots.glob("[0-9a-f]" * 64), key=lambda path: path.stat().st_mtime)
    for old in homes[:-KEPT_ROOTS]:
        unused = holding(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
        task = workspace.task("remove an image that was unpacked earlier")
        with suppress(BlockingIOError), unused, task, workspace.cache.scratch() as scratch:
            old.rename(scratch / "old")
