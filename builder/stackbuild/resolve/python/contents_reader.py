"""Reads what a wheel contains from its zip index and a few small members."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, TypeVar

from stackbuild.archive_errors import reading
from stackbuild.cache.keys import cache_key
from stackbuild.fetch.downloads import CONNECTIONS, Downloads
from stackbuild.findings import BadInput
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.net.http import FetchFailed
from stackbuild.net.ranges import open_remote
from stackbuild.packages.extension_text import text_beside
from stackbuild.packages.module_text import mentions
from stackbuild.packages.wheel_contents import WheelContents, read_contents
from stackbuild.stack.file import StackFile
from stackbuild.workspace import Workspace

# A smaller wheel is downloaded whole, which saves the build from downloading it.
_MIN_RANGE_READ_BYTES = 2 << 20
_RECORDS = "wheel-contents-1"

T = TypeVar("T")


class ContentsReader:
    """Reads the contents of wheels, and caches them by the wheel's hash."""

    def __init__(self, workspace: Workspace, file: StackFile) -> None:
        self.downloads = Downloads(workspace, file.directory, "", indexes=file.stack.indexes)
        # Where a resolver has already found a file, by its sha256.
        self.known_urls: dict[str, str] = {}
        self._workspace = workspace
        self._directory = file.directory

    def of(self, wheel: LockedFile) -> WheelContents:
        """Return a wheel's contents. A large wheel is read with range requests if possible."""
        cache = self._workspace.cache
        key = cache_key(cache, read_contents, wheel.sha256)
        if record := cache.recall(_RECORDS, key):
            return WheelContents(**record)
        contents = self._read(wheel, read_contents)
        cache.remember(_RECORDS, key, asdict(contents))
        return contents

    def text_beside(self, wheel: LockedFile, marker: str, texts: Sequence[str]) -> list[str]:
        """Return those of `texts` that are in the wheel's extension module with `marker`."""
        cache = self._workspace.cache
        key = cache_key(cache, text_beside, [wheel.sha256, marker, *texts])
        if record := cache.recall(_RECORDS, key):
            return list(record["found"])
        found = self._read(wheel, lambda source: text_beside(source, marker, texts))
        cache.remember(_RECORDS, key, {"found": found})
        return found

    def mentions(self, wheel: LockedFile, module: str, name: str | None) -> bool:
        """Return whether a wheel has `module`, and whether that mentions `name`."""
        return self._read(wheel, lambda source: mentions(source, module, name))

    def of_all(self, wheels: tuple[LockedFile, ...]) -> dict[str, WheelContents]:
        """Return the contents of `wheels`, by package name.

        A vendor's wheel is left out if it was locked by its hash alone, or if it cannot be read.
        """

        def read(wheel: LockedFile) -> WheelContents | None:
            if wheel.size is None:
                return None
            try:
                return self.of(wheel)
            except BadInput:
                if wheel.is_from_vendor:
                    return None
                raise

        with self._workspace.task("read the wheels' contents"):
            contents = self._workspace.map(read, wheels, CONNECTIONS)
        return {wheel.name: found for wheel, found in zip(wheels, contents, strict=True) if found}

    def _read(self, wheel: LockedFile, reader: Callable[[Path | IO[bytes]], T]) -> T:
        result = self._read_without_download(wheel, reader)
        if result is not None:
            return result
        with reading(wheel.filename):
            return reader(self.downloads.get(wheel))

    def _read_without_download(
        self, wheel: LockedFile, reader: Callable[[Path | IO[bytes]], T]
    ) -> T | None:
        workspace, size = self._workspace, wheel.size or 0
        if workspace.cache.has_blob(wheel.sha256) or size < _MIN_RANGE_READ_BYTES:
            return None
        if wheel.source == "local":
            with reading(wheel.filename):
                return reader(self._directory / wheel.file)
        known = self.known_urls.get(wheel.sha256)
        for url in [known] if known else self.downloads.addresses(wheel):
            # Ignore failures here: the full download that follows reports them.
            with suppress(Exception):
                if not isinstance(url, FetchFailed):
                    return reader(open_remote(workspace.http, url, size))
        return None
