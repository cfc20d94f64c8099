"""Lists a project's Linux wheels on the configured package index, and reads parts of them."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import DistributionPackage

from stackbuild.archive_errors import reading
from stackbuild.net.http import FetchFailed, NotFound
from stackbuild.net.package_indexes import read_page
from stackbuild.net.ranges import open_remote
from stackbuild.packages.wheel_contents import WheelContents, read_contents
from stackbuild.packages.zips import open_zip
from stackbuild.platforms import Platform
from stackbuild.workspace import Workspace


class NotDerivable(Exception):
    """A wheel does not say what a row needs, so someone has to look at it."""


@dataclass(frozen=True)
class Wheel:
    """One wheel on the index."""

    project: str
    version: Version
    tags: frozenset[Tag]
    entry: DistributionPackage

    def __str__(self) -> str:
        return self.entry.filename

    def is_for(self, platform: Platform) -> bool:
        pattern = rf"any|(many)?linux\w*_{platform.machine}"
        return any(re.fullmatch(pattern, tag.platform) for tag in self.tags)


def markers_of(platform: Platform) -> dict[str, str]:
    """Return the environment markers that select a wheel's requirements on `platform`."""
    return {
        "platform_system": "Linux",
        "sys_platform": "linux",
        "platform_machine": platform.machine,
    }


class Index:
    """The main package index. Wheels are read with range requests, and not downloaded."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.releases = functools.cache(self._releases)

    def _releases(self, project: str) -> dict[Version, list[Wheel]]:
        """Return the wheels of each final release that is not yanked, the oldest release first."""
        indexes = self._workspace.sources.pip_indexes
        if not indexes:
            raise FetchFailed("the package index", "pip is set to no-index")
        try:
            entries = read_page(self._workspace.http, f"{indexes[0]}/{project}/", project)
        except NotFound:
            return {}
        found = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.filename):
            try:
                _, version, _, tags = parse_wheel_filename(entry.filename)
            except InvalidWheelFilename:
                continue
            if not (entry.is_yanked or version.is_prerelease or version.local):
                found[version].append(Wheel(project, version, tags, entry))
        return dict(sorted(found.items()))

    def wheels(self, project: str, version: Version, platform: Platform) -> list[Wheel]:
        return [one for one in self.releases(project).get(version, []) if one.is_for(platform)]

    def wheel(self, project: str, version: Version, platform: Platform) -> Wheel | None:
        """Return one of a release's wheels. Those for other Python versions are built alike."""
        return next(iter(self.wheels(project, version, platform)), None)

    def contents(self, wheel: Wheel) -> WheelContents:
        with reading(str(wheel)):
            return read_contents(self._source(wheel))

    @contextmanager
    def opened(self, wheel: Wheel) -> Iterator[ZipFile]:
        with reading(str(wheel)), open_zip(self._source(wheel)) as archive:
            yield archive

    def _source(self, wheel: Wheel) -> Path | IO[bytes]:
        cache, http, entry = self._workspace.cache, self._workspace.http, wheel.entry
        if (sha256 := entry.digests.get("sha256")) and cache.has_blob(sha256):
            return cache.blob_path(sha256)
        size = entry.size or http.request(
            entry.url,
            lambda response: int(response.headers.get("Content-Length", 0)),
            headers=lambda: {"Accept-Encoding": "identity"},
        )
        return open_remote(http, entry.url, size)
