"""What the indexes offer of a project, as far as it suits one target."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import InvalidVersion, Version

from stackbuild.net.http import FetchFailed
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.workspace import Workspace

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_UNREADABLE = (InvalidSdistFilename, InvalidSpecifier, InvalidVersion, InvalidWheelFilename)


@dataclass
class IndexRelease:
    sdist: DistributionPackage | None = None
    # Whether there is a wheel that fits, and whether there is any.
    fits: bool = False
    has_wheels: bool = False
    # The days after `as_of` on which a wheel that fits came.
    later_days: list[str] = field(default_factory=list)

    @property
    def is_at_hand(self) -> bool:
        return self.fits or bool(self.sdist)


def releases_of(
    workspace: Workspace, files: WheelFiles, project: str, as_of: str | None
) -> dict[Version, IndexRelease]:
    listings = (
        one for one in workspace.sources.listings(project) if not isinstance(one, FetchFailed)
    )
    offers = [offer for _, listed in listings for offer in listed if not offer.is_yanked]
    releases: dict[Version, IndexRelease] = {}
    # Of a release's .zip and .tar.gz, the latter comes last and wins.
    for offer in sorted(offers, key=lambda offer: offer.filename, reverse=True):
        day = offer.upload_time.date().isoformat() if offer.upload_time else None
        is_in_time = not as_of or bool(day and day <= as_of)
        with suppress(*_UNREADABLE):
            if files.target.python not in SpecifierSet(offer.requires_python or ""):
                continue
            if not offer.filename.endswith(".whl"):
                name, version = parse_sdist_filename(offer.filename)
                if name == project and is_in_time:
                    releases.setdefault(version, IndexRelease()).sdist = offer
                continue
            name, version, _, tags = parse_wheel_filename(offer.filename)
            if name == project:
                release, fits = (
                    releases.setdefault(version, IndexRelease()),
                    not tags.isdisjoint(files.ranks),
                )
                release.has_wheels = True
                release.fits |= fits and is_in_time
                release.later_days += [day] if day and fits and not is_in_time else []
    return releases
