"""The releases of a package, arranged for a search that is guided by their dates."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.check.checked import CheckedStack
from stackbuild.findings import BadInput
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.resolve.python.releases import IndexRelease, releases_of
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.stack.values import package_name
from stackbuild.workspace import Workspace

# A larger source archive, such as numpy's, would use up the time limit in one trial.
_MOST_SOURCE_BYTES = 2 << 20


@dataclass(frozen=True)
class Candidate:
    """A version to try, and the constraint that makes the resolver take it."""

    version: Version
    constraint: str
    day: str | None


class History:
    """Reads each package's releases from the index, once."""

    def __init__(self, workspace: Workspace, checked: CheckedStack, target: Target) -> None:
        self._files = WheelFiles(workspace, checked, target)
        self._releases = functools.cache(
            lambda name: releases_of(self._files, name, checked.stack.as_of)
        )

    def exists(self, name: str) -> bool:
        """Return whether the index has a wheel of `name` that fits."""
        return any(release.fits for release in self._releases(name).values())

    def day_of(self, name: str, version: str) -> str | None:
        """Return the day on which a version was released, if the index says."""
        release = self._releases(name).get(Version(version))
        return release.day if release else None

    def dependencies(self, wheel: LockedFile) -> list[str]:
        """Return the names of the packages that a wheel requires."""
        requirements = self._files.contents.of(wheel).requirements(self._files.target.markers)
        return [package_name(requirement.name) for requirement in requirements]

    def mentions(self, name: str, version: Version, module: str, member: str | None) -> bool:
        """Return whether a release seems to have `module`, and `member` in it.

        This reads a small part of its wheel, which is much faster than a trial.
        """
        release = self._releases(name).get(version)
        if not (release and release.wheels):
            return False
        entry = release.wheels[-1]
        try:
            sha256, size = self._files.hash_and_size(
                entry.url, entry.digests.get("sha256"), entry.size
            )
            wheel = LockedFile(
                name=name,
                version=str(version),
                source="pypi",
                file=entry.filename,
                sha256=sha256,
                size=size,
            )
            return self._files.contents.mentions(wheel, module, member)
        except BadInput:
            # A damaged wheel of an old release must not end the search.
            return False

    def older(
        self, name: str, current: str, allowed: SpecifierSet, *, with_sources: bool = False
    ) -> list[Candidate]:
        """Return the versions before `current` to try, the nearest first."""
        usable = self._usable(name, allowed, with_sources=with_sources)
        versions = [*(one for one in usable if one < Version(current)), Version(current)]
        # The bound is the next release, so that a later fix to the old series is allowed too.
        candidates = [
            Candidate(version, f"{name}<{following.public}", self._releases(name)[version].day)
            for version, following in itertools.pairwise(versions)
        ]
        return _thinned(candidates, Version(current))[::-1]

    def newer(self, name: str, current: str, allowed: SpecifierSet) -> list[Candidate]:
        """Return the versions after `current` to try, the nearest first."""
        candidates = [
            Candidate(version, f"{name}=={version}", self._releases(name)[version].day)
            for version in self._usable(name, allowed, with_sources=False)
            if version > Version(current)
        ]
        return _thinned(candidates, Version(current))

    def _usable(self, name: str, allowed: SpecifierSet, *, with_sources: bool) -> list[Version]:
        return sorted(
            version
            for version, release in self._releases(name).items()
            if not version.is_prerelease and not version.local and version in allowed
            if release.fits or (with_sources and _is_quick_to_build(release))
        )


def _is_quick_to_build(release: IndexRelease) -> bool:
    return bool(release.sdist and (release.sdist.size or 0) <= _MOST_SOURCE_BYTES)


def _thinned(candidates: Sequence[Candidate], current: Version) -> list[Candidate]:
    """Keep the last release of each minor series, and all releases of the current series.

    A patch release rarely removes anything, and each trial costs seconds.
    """
    by_series = {}
    for candidate in candidates:
        series = candidate.version.release[:2]
        by_series[candidate.version.release if series == current.release[:2] else series] = (
            candidate
        )
    return list(by_series.values())
