"""Lists a project's releases on the package indexes, and which of them suit a target."""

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

from stackbuild.resolve.python.wheel_files import WheelFiles

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_UNREADABLE = (InvalidSdistFilename, InvalidSpecifier, InvalidVersion, InvalidWheelFilename)


@dataclass
class IndexRelease:
    """The files that the indexes have for one version of a project."""

    sdist: DistributionPackage | None = None
    # Its wheels, for whichever platform.
    wheels: list[DistributionPackage] = field(default_factory=list)
    # Whether there is a compatible wheel by `as_of`.
    fits: bool = False
    # Whether there is a wheel for this Python by `as_of`, even if only for another platform.
    fits_python: bool = False
    # The days after `as_of` on which a compatible wheel was uploaded.
    later_days: list[str] = field(default_factory=list)
    # The day on which its first file was uploaded, if the index says.
    day: str | None = None

    @property
    def has_wheels(self) -> bool:
        """Whether the release has any wheel at all."""
        return bool(self.wheels)

    @property
    def is_available(self) -> bool:
        """Whether the release has a compatible wheel or an sdist."""
        return self.fits or bool(self.sdist)


def releases_of(files: WheelFiles, project: str, as_of: str | None) -> dict[Version, IndexRelease]:
    """Return a project's releases, ignoring yanked files and those for another Python."""
    entries = [entry for entry in files.owners.files(project) if not entry.is_yanked]
    releases: dict[Version, IndexRelease] = {}
    pythons = {(tag.interpreter, tag.abi) for tag in files.ranks}
    # Of a release's .zip and .tar.gz, the latter comes last and wins.
    for entry in sorted(entries, key=lambda entry: entry.filename, reverse=True):
        day = entry.upload_time.date().isoformat() if entry.upload_time else None
        is_in_time = not as_of or bool(day and day <= as_of)
        with suppress(*_UNREADABLE):
            if files.target.python not in SpecifierSet(entry.requires_python or ""):
                continue
            if not entry.filename.endswith(".whl"):
                name, version = parse_sdist_filename(entry.filename)
                if name == project and is_in_time:
                    release = releases.setdefault(version, IndexRelease())
                    release.sdist, release.day = entry, _earlier(release.day, day)
                continue
            name, version, _, tags = parse_wheel_filename(entry.filename)
            if name == project:
                release = releases.setdefault(version, IndexRelease())
                fits = not tags.isdisjoint(files.ranks)
                release.wheels.append(entry)
                release.day = _earlier(release.day, day)
                release.fits |= fits and is_in_time
                if is_in_time and any((tag.interpreter, tag.abi) in pythons for tag in tags):
                    release.fits_python = True
                if day and fits and not is_in_time:
                    release.later_days.append(day)
    return releases


def _earlier(day: str | None, other: str | None) -> str | None:
    return min(filter(None, (day, other)), default=None)
