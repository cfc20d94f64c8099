"""What is in a wheel, read from its index and a few small members, and remembered by its hash."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from stackbuild.archive_errors import reading
from stackbuild.cache.keys import cache_key
from stackbuild.fetch.downloads import CONNECTIONS, Downloads
from stackbuild.findings import BadInput
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.net.http import FetchFailed
from stackbuild.net.ranges import open_remote
from stackbuild.packages.wheel_contents import WheelContents, read_contents
from stackbuild.workspace import Workspace

# A smaller wheel is downloaded whole, which the build then need not do.
_IN_PARTS_FROM_BYTES = 2 << 20
_RECORDS = "wheel-contents-1"


class ContentsReader:
    def __init__(self, workspace: Workspace, directory: Path) -> None:
        """`directory` holds the stack's local wheels."""
        self.downloads = Downloads(workspace, directory, "")
        # Where a resolver has already found a file, by its sha256.
        self.known_urls: dict[str, str] = {}
        self._workspace = workspace
        self._directory = directory

    def of(self, wheel: LockedFile) -> WheelContents:
        cache = self._workspace.cache
        key = cache_key(cache, read_contents, wheel.sha256)
        if record := cache.recall(_RECORDS, key):
            return WheelContents(**record)
        contents = self._in_parts(wheel)
        if contents is None:
            with reading(wheel.filename):
                contents = read_contents(self.downloads.get(wheel))
        cache.remember(_RECORDS, key, asdict(contents))
        return contents

    def of_all(self, wheels: tuple[LockedFile, ...]) -> dict[str, WheelContents]:
        """Leaves out a vendor's wheel that was locked by its hash alone, unseen or unreadable."""

        def read(wheel: LockedFile) -> WheelContents | None:
            with suppress(*[BadInput] * wheel.is_from_vendor):
                return None if wheel.size is None else self.of(wheel)
            return None

        with self._workspace.task("read what the wheels hold"):
            contents = self._workspace.map(read, wheels, CONNECTIONS)
        return {wheel.name: found for wheel, found in zip(wheels, contents, strict=True) if found}

    def _in_parts(self, wheel: LockedFile) -> WheelContents | None:
        workspace, size = self._workspace, wheel.size or 0
        if workspace.cache.has_blob(wheel.sha256) or size < _IN_PARTS_FROM_BYTES:
            return None
        if wheel.source == "local":
            with reading(wheel.filename):
                return read_contents(self._directory / wheel.file)
        known = self.known_urls.get(wheel.sha256)
        for url in [known] if known else workspace.sources.addresses(wheel, self._directory, ""):
            # Whatever goes wrong here is told by the whole download that follows.
            with suppress(Exception):
                if not isinstance(url, FetchFailed):
                    return read_contents(open_remote(workspace.http, url, size))
        return None
