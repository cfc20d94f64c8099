"""Manages the cache directory.

Every entry is complete, because it is written in a scratch directory and then renamed into place.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from stackbuild.fileio import canonical_json, remove_tree, sha256_of_file, sha256_of_json
from stackbuild.findings import disk_full

_NEARLY_FULL_BYTES = 1 << 20
# These names are distinctive, because the cache may be an existing directory that already has a
# `scratch` or a `uv` in it.
SCRATCH_PREFIX = "stackbuild-"
RESOLVER = "stackbuild-uv"
# A file in a scratch directory that lists the keys its process is using, one per line.
CLAIMS = "claims"


@contextmanager
def holding(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Lock an existing file or directory. The kernel releases the lock when a process is killed."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


class Cache:
    """Blobs stored by content hash, and JSON records stored by kind and key.

    Several threads and processes can use one cache at the same time.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._has_removed_abandoned = False
        self._temporary_blobs: dict[str, list[Path]] = {}
        self._claiming = threading.Lock()
        self._claimed: set[str] = set()
        self._claims: int | None = None
        self._held = ExitStack()

    def claim(self, name: str) -> None:
        """Mark `name` as used, and protect every item with its key from pruning until `close`.

        Call this before checking whether an item exists, so that the answer stays true.
        """
        if name in self._claimed:
            return
        # A cache that is read-only or full can still be read.
        with self._claiming, suppress(OSError):
            if self._claims is None:
                path = self._held.enter_context(self.scratch()) / CLAIMS
                self._claims = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                self._held.callback(os.close, self._claims)
            key = name.rpartition("/")[2].removesuffix(".json")
            with holding(self.root / "scratch", fcntl.LOCK_SH):
                os.write(self._claims, f"{key}\n".encode())
            self._claimed.add(name)
            os.utime(self.root / name)

    def close(self) -> None:
        """Release all claims."""
        with self._claiming, self._held:
            self._claims, self._claimed = None, set()

    def directory(self, name: str) -> Path:
        """Return a subdirectory of the cache, and create it if necessary."""
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def blob_path(self, sha256: str) -> Path:
        """Claim a blob and return its path. The file may not exist."""
        # The time of use is set on the blob's record: a touched blob would have to be hashed again.
        self.claim(f"checked/{sha256}.json")
        temporary = (path for path in self._temporary_blobs.get(sha256, ()) if path.exists())
        return next(temporary, self.root / "blobs" / sha256)

    def add_temporary_blob(self, path: Path, sha256: str) -> None:
        """Use a scratch file as a blob, only in this process and while the file exists."""
        self._temporary_blobs.setdefault(sha256, []).append(path)

    def checked_blob(self, sha256: str) -> Path | None:
        """Return the blob's path if it exists and its hash is right. Remove a damaged blob."""
        path = self.blob_path(sha256)
        with suppress(FileNotFoundError):
            if sha256_of_file(path) == sha256:
                return path
            path.unlink()
        return None

    def has_blob(self, sha256: str) -> bool:
        """Return whether the blob exists and is intact.

        Unlike `checked_blob`, this does not read a file that is unchanged since its last check.
        """
        stamp = self._stamp(sha256)
        if stamp and self.recall("checked", sha256) == stamp:
            return True
        if stamp and self.checked_blob(sha256):
            self.remember("checked", sha256, stamp)
            return True
        return False

    def add_blob(self, path: Path, sha256: str) -> Path:
        """Move a file on the cache's file system into the blobs. The caller computes the hash."""
        with path.open("rb") as stream:
            # Without this, a power failure could leave an empty file that is marked as checked.
            os.fsync(stream.fileno())
        path.chmod(0o644)
        self.claim(f"checked/{sha256}.json")
        blob = path.replace(self.directory("blobs") / sha256)
        self.remember("checked", sha256, self._stamp(sha256))
        return blob

    def _stamp(self, sha256: str) -> list[int] | None:
        with suppress(FileNotFoundError):
            status = self.blob_path(sha256).stat()
            return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        return None

    def check_disk_space(self, log: bytes) -> None:
        """Raise `Unavailable` if the disk is full, or if a program's `log` says that it was."""
        is_full = shutil.disk_usage(self.root).free < _NEARLY_FULL_BYTES
        if is_full or re.search(b"No space left on device|Disk quota exceeded", log):
            raise disk_full(str(self.root))

    def recall(self, kind: str, key: str) -> Any:
        """Return the value that `remember` stored, or None if the record is missing or damaged."""
        self.claim(f"{kind}/{key}.json")
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            record = json.loads((self.root / kind / f"{key}.json").read_bytes())
            if record["check"] == sha256_of_json([key, record["value"]]):
                return record["value"]
        return None

    def remember(self, kind: str, key: str, value: object) -> None:
        """Store the JSON data `value` atomically, with a checksum."""
        record = {"value": value, "check": sha256_of_json([key, value])}
        self.claim(f"{kind}/{key}.json")
        with self.scratch() as scratch:
            (scratch / "record").write_bytes(canonical_json(record))
            (scratch / "record").replace(self.directory(kind) / f"{key}.json")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a private temporary directory on the cache's file system.

        If this process is killed, a later one removes the directory.
        """
        parent = self.directory("scratch")
        if not self._has_removed_abandoned:
            self._has_removed_abandoned = True
            self._remove_abandoned(parent)
        with holding(parent, fcntl.LOCK_SH):
            path = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent))
            descriptor = os.open(path, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            # Files must not inherit a group or an ACL from the parent directories.
            path.chmod(0o700)
            with suppress(OSError):
                os.removexattr(path, "system.posix_acl_default")
            yield path
        finally:
            try:
                remove_tree(path)
            finally:
                os.close(descriptor)

    @staticmethod
    def _remove_abandoned(parent: Path) -> None:
        with holding(parent):
            candidates = list(parent.glob(SCRATCH_PREFIX + "?" * 8))
        for path in candidates:
            with suppress(OSError), holding(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove_tree(path)
