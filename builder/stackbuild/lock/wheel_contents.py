"""What is in a wheel, read from its index and a few small members, and remembered by its hash."""

from __future__ import annotations

import email
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from packaging.requirements import InvalidRequirement, Requirement

from stackbuild.damage import reading
from stackbuild.fetching.downloads import CONNECTIONS, Downloads
from stackbuild.findings import BadInput
from stackbuild.oci.limits import BadArchive, check_whole
from stackbuild.packages.zips import open_zip
from stackbuild.store.http import FetchFailed
from stackbuild.store.keys import cache_key
from stackbuild.store.locked_file import LockedFile
from stackbuild.store.ranges import open_remote
from stackbuild.store.workspace import Workspace

# A smaller wheel is downloaded whole, which the build then need not do.
_IN_PARTS_FROM_BYTES = 2 << 20
_MAX_TEXT_BYTES = 4 << 20
_VERSION_MODULE = re.compile(r"[^/]+/version(\.py|/__init__\.py)")
_RECORDS = "wheel-contents-1"


@dataclass(frozen=True)
class WheelContents:
    # METADATA, without the description.
    metadata: str
    # For each path, the file's CRC and size.
    files: dict[str, str]
    # The text of the modules in which packages note what they were built with.
    version_modules: str

    def requirements(
        self, environment: Mapping[str, str], extra: str = ""
    ) -> Iterator[Requirement]:
        return requirements_in(self.metadata, environment, extra)


def requirements_in(
    metadata: str, environment: Mapping[str, str], extra: str = ""
) -> Iterator[Requirement]:
    """Those that hold in `environment`, with no extra but `extra`."""
    for text in email.message_from_string(metadata).get_all("Requires-Dist", []):
        with suppress(InvalidRequirement):
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate(
                {**environment, "extra": extra}
            ):
                yield requirement


def read_contents(source: Path | IO[bytes]) -> WheelContents:
    with open_zip(source) as archive:

        def text(name: str) -> str:
            if archive.getinfo(name).flag_bits & 1:
                raise BadArchive("it is encrypted")
            with archive.open(name) as stream:
                return stream.read(_MAX_TEXT_BYTES).decode(errors="replace").replace("\r\n", "\n")

        members = [member for member in archive.infolist() if not member.is_dir()]
        files = {member.filename: f"{member.CRC:x} {member.file_size}" for member in members}
        found = [name for name in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if not found:
            raise BadArchive("it has no METADATA")
        noting = [member for member in members if _VERSION_MODULE.fullmatch(member.filename)]
        check_whole("the text of its version modules", sum(member.file_size for member in noting))
        modules = "\n".join(map(text, filter(_VERSION_MODULE.fullmatch, files)))
        return WheelContents(text(found[0]).partition("\n\n")[0] + "\n", files, modules)


class ContentsReader:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        """`folder` holds the stack's local wheels."""
        self.downloads = Downloads(workspace, folder, "")
        # Where a resolver has already found a file, by its sha256.
        self.known_urls: dict[str, str] = {}
        self._workspace = workspace
        self._folder = folder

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
                return read_contents(self._folder / wheel.file)
        known = self.known_urls.get(wheel.sha256)
        for url in [known] if known else workspace.sources.addresses(wheel, self._folder, ""):
            # Whatever goes wrong here is told by the whole download that follows.
            with suppress(Exception):
                if not isinstance(url, FetchFailed):
                    return read_contents(open_remote(workspace.http, url, size))
        return None
