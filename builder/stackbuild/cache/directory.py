"""The cache directory. Whatever is in place there is whole: work is done aside, then renamed."""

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
# Names that nobody else gives, since the cache may be a directory with a `scratch` or a `uv` in it.
SCRATCH_PREFIX = "stackbuild-"
RESOLVER = "stackbuild-uv"
# In a scratch directory: the keys that its process relies on, one to a line.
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
    def __init__(self, root: Path) -> None:
        self.root = root
        self._swept = False
        self._lent: dict[str, list[Path]] = {}
        self._claiming = threading.Lock()
        self._claimed: set[str] = set()
        self._claims: int | None = None
        self._held = ExitStack()

    def claim(self, name: str) -> None:
        """Keep `prune` from all that has this name's key until `close`, and mark it as used.

        It comes before the look at whether the thing is there, so that the answer stays true.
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
        with self._claiming, self._held:
            self._claims, self._claimed = None, set()

    def directory(self, name: str) -> Path:
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def blob_path(self, sha256: str) -> Path:
        # The time of use goes on its record: a touched blob would have to be hashed again.
        self.claim(f"checked/{sha256}.json")
        lent = (path for path in self._lent.get(sha256, ()) if path.exists())
        return next(lent, self.root / "blobs" / sha256)

    def lend(self, path: Path, sha256: str) -> None:
        """Let a scratch file stand for a blob, in this process and while the file exists."""
        self._lent.setdefault(sha256, []).append(path)

    def checked_blob(self, sha256: str) -> Path | None:
        """The blob, if it is there and hashes to its name. A damaged one is removed."""
        path = self.blob_path(sha256)
        with suppress(FileNotFoundError):
            if sha256_of_file(path) == sha256:
                return path
            path.unlink()
        return None

    def has_blob(self, sha256: str) -> bool:
        """As `checked_blob`, but a file untouched since its last check is not read again."""
        stamp = self._stamp(sha256)
        if stamp and self.recall("checked", sha256) == stamp:
            return True
        if stamp and self.checked_blob(sha256):
            self.remember("checked", sha256, stamp)
            return True
        return False

    def add_blob(self, path: Path, sha256: str) -> Path:
        """Move in a file from inside the cache, whose hash the caller has computed."""
        with path.open("rb") as stream:
            # Or a power cut could leave an empty file under a stamp that says it was checked.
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

    def check_room(self, log: bytes) -> None:
        """Raise if the disk is full, or if the log of a program that wrote to it says it was."""
        is_full = shutil.disk_usage(self.root).free < _NEARLY_FULL_BYTES
        if is_full or re.search(b"No space left on device|Disk quota exceeded", log):
            raise disk_full(str(self.root))

    def recall(self, kind: str, key: str) -> Any:
        """What was remembered, or None if nothing was or the record is damaged."""
        self.claim(f"{kind}/{key}.json")
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            record = json.loads((self.root / kind / f"{key}.json").read_bytes())
            if record["check"] == sha256_of_json([key, record["value"]]):
                return record["value"]
        return None

    def remember(self, kind: str, key: str, value: object) -> None:
        record = {"value": value, "check": sha256_of_json([key, value])}
        self.claim(f"{kind}/{key}.json")
        with self.scratch() as scratch:
            (scratch / "record").write_bytes(canonical_json(record))
            (scratch / "record").replace(self.directory(kind) / f"{key}.json")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private directory on the cache's disk, which a later run removes if this one cannot."""
        parent = self.directory("scratch")
        if not self._swept:
            self._swept = True
            self._sweep(parent)
        with holding(parent, fcntl.LOCK_SH):
            path = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent))
            descriptor = os.open(path, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            # Files must not inherit a group or permissions from around the cache.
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
    def _sweep(parent: Path) -> None:
        with holding(parent):
            candidates = list(parent.glob(SCRATCH_PREFIX + "?" * 8))
        for path in candidates:
            with suppress(OSError), holding(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove_tree(path)
