"""Runs uv repeatedly, adding sdists until it finds a solution.

uv sees only wheels, so each sdist is given to it as a metadata-only wheel.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.fetch.downloads import CONNECTIONS
from stackbuild.findings import Fault, Finding, Unavailable, error, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.python import uv
from stackbuild.resolve.python.releases import IndexRelease, releases_of
from stackbuild.resolve.python.sdist_supply import SdistSupply
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.stack.file import StackFile
from stackbuild.stack.pip_entries import project_of
from stackbuild.workspace import Workspace

Packages = list[dict[str, Any]]


class WheelSearch:
    """Resolves requirements with uv, falling back on sdists and on wheels newer than `as_of`."""

    def __init__(
        self,
        workspace: Workspace,
        file: StackFile,
        files: WheelFiles,
        sources: SdistSupply,
        framework: str,
    ) -> None:
        # For each package that had no wheel by `as_of`, the day of its first one.
        self._later_days: dict[str, str] = {}
        # The constraint of each package that must keep to the versions of one index.
        self._index_bounds: dict[str, str] = {}
        self.releases = functools.cache(
            lambda project: releases_of(files, project, file.stack.as_of)
        )
        self._workspace = workspace
        self._file = file
        self._files = files
        self._sources = sources
        self._framework = framework

    def resolve(self, request: uv.Request, pins: Collection[LockedFile]) -> Packages:
        """Return the resolved packages, as entries of uv's pylock.toml."""
        try:
            packages = self._resolve_adding_sdists(request, pins, is_trial=False)
        except (uv.Unresolvable, Unavailable) as failure:
            if too_early := self._as_of_too_early(request):
                raise Fault(too_early) from None
            if isinstance(failure, uv.Unresolvable):
                self._add_remarks(failure)
            raise
        for bound in self._bounds_to_try(request, packages):
            trial = replace(request, constraints=[*request.constraints, bound])
            with suppress(Fault):
                found = self._resolve_adding_sdists(trial, pins, is_trial=True)
                if self._from_source(found) - self._from_source(packages):
                    request, packages = trial, found
        return packages

    def why_not(self, request: uv.Request, requirement: str) -> str:
        """Return uv's reason why `requirement` cannot be added to `request`, if it has one."""
        requirements = [*request.requirements, requirement]
        try:
            self._run_uv(replace(request, requirements=requirements))
        except (Fault, Unavailable) as failure:
            lines = failure.findings[0].detail.splitlines()
            reason = [line.strip() for line in lines if not line.startswith("error:")][:6]
            return "\n".join([f"If the stack asked for {requirement}:", *reason])
        return ""

    def _as_of_too_early(self, request: uv.Request) -> Finding | None:
        """Return the error for a requirement whose releases are all later than `as_of`."""
        as_of, first_days = self._file.stack.as_of, {}
        if not as_of:
            return None
        for requirement in map(Requirement, request.requirements):
            name, allowed = project_of(requirement.name), requirement.specifier
            is_open = not requirement.url and self._files.target.needs(requirement)
            if is_open and name not in self._later_days and not self._within(name, allowed):
                releases = self.releases(name)
                days = [day for one in allowed.filter(releases) for day in releases[one].later_days]
                if days:
                    first_days[f"{name}{allowed}"] = min(days)
        if not first_days:
            return None
        text, day = max(first_days.items(), key=lambda item: item[1])
        message = f"as_of is {as_of}, but {text} was not published until {day}"
        fix = f"set as_of to {day} or a later date, or use an earlier release"
        return error("unresolvable", message, fix, self._file.where("as_of"))

    def _bounds_to_try(self, request: uv.Request, packages: Packages) -> Iterator[str]:
        """Yield a pin on the newest final release of packages that uv may have held back.

        To avoid an sdist, uv takes a pre-release, or a release that is years old.
        """
        named = {project_of(one.name) for _, one in self._file.stack.packages.requirements()}
        suspects = {
            package["name"]: Version(package["version"])
            for package in packages
            if "archive" not in package and request.pins.get(package["name"]) != package["version"]
            if package["name"] in named or Version(package["version"]).is_prerelease
        }
        self._workspace.map(self.releases, suspects, CONNECTIONS)
        for name, version in sorted(suspects.items(), key=lambda item: item[0] not in named):
            allowed = self._allowed_by(request, name)
            finals = (one for one in self._within(name, allowed) if not one.is_prerelease)
            newest = max((one for one in finals if not one.local), default=version)
            if newest.public != version.public and not allowed.prereleases:
                yield f"{name}=={newest}"

    def _allowed_by(self, request: uv.Request, name: str) -> SpecifierSet:
        """Return the versions of a package that the request's own bounds allow."""
        texts = (*request.requirements, *request.constraints)
        own = (Requirement(text) for text in texts if project_of(text) == name)
        return SpecifierSet(
            ",".join(str(one.specifier) for one in own if self._files.target.needs(one))
        )

    def _within(self, name: str, allowed: SpecifierSet) -> dict[Version, IndexRelease]:
        releases = {
            version: one for version, one in self.releases(name).items() if one.is_available
        }
        return {version: releases[version] for version in allowed.filter(releases)}

    def _from_source(self, packages: Packages) -> set[tuple[str, str]]:
        return {(one["name"], one["version"]) for one in packages} & self._sources.sdists.keys()

    def _resolve_adding_sdists(
        self, request: uv.Request, pins: Collection[LockedFile], *, is_trial: bool
    ) -> Packages:
        while True:
            try:
                packages = self._run_uv(request)
                if all(self._take_from_its_index(package, pins) for package in packages):
                    return packages
            except uv.NoWheel as failure:
                added = {name for name, _ in self._sources.sdists}
                # uv's text may show only the widest of several bounds on a package.
                needed = [
                    (name, failure.needed[name] & self._allowed_by(request, name))
                    for name in sorted(failure.needed, key=lambda name: name in added)
                ]
                if not any(self._supply(*one, pins, is_trial=is_trial) for one in needed):
                    raise self._explain(failure) from None

    def _run_uv(self, request: uv.Request) -> Packages:
        """Run uv until each package of its result is of a version that its own index has."""
        owners, target = self._files.owners, self._files.target
        requirements = list(filter(target.needs, map(Requirement, request.requirements)))
        fixed = {project_of(one.name) for one in requirements if one.url}
        names = {project_of(one.name) for one in requirements} - fixed - set(request.excludes)
        packages: Packages = []
        while True:
            new = [name for name in owners.restricted(names) if name not in self._index_bounds]
            self._index_bounds |= {name: owners.bound(name) for name in new}
            if packages and not new:
                return packages
            complete = replace(
                request,
                later_days={**request.later_days, **self._later_days},
                extra_indexes=[str(index.url) for index in owners.indexes],
                index_bounds=[
                    text for name, text in self._index_bounds.items() if name not in fixed
                ],
            )
            packages = uv.resolve(self._workspace, target, complete, self._locate)
            names = {package["name"] for package in packages if "archive" not in package}

    def _take_from_its_index(self, package: dict[str, Any], pins: Collection[LockedFile]) -> bool:
        """Replace the files that uv found by those of the package's own index.

        Return False if that has only an sdist of this version, so that uv must run again.
        """
        name, version = package["name"], Version(package["version"])
        is_supplied = (name, package["version"]) in self._sources.sdists
        if name not in self._index_bounds or "archive" in package or is_supplied:
            return True
        release = self.releases(name).get(version)
        if release and release.fits:
            package["wheels"] = [
                {"name": one.filename, "url": one.url, "hashes": one.digests, "size": one.size}
                for one in release.wheels
            ]
            return True
        if not (release and self._sources.add_from_index(name, {version: release}, pins)):
            self._index_bounds[name] += f",!={version}"
        return False

    def _add_remarks(self, failure: uv.Unresolvable) -> None:
        """Add to the failure's detail which indexes and constraints its packages have."""
        names = filter(failure.mentions, self._index_bounds)
        first, remarks = failure.findings[0], list(map(self._files.owners.remark, names))
        remarks += (
            f"{text} is from {self._file.where('constraints', index)}; `overrides` can replace it."
            for index, text in enumerate(self._file.stack.constraints)
            if failure.mentions(project_of(text))
        )
        failure.findings = (replace(first, detail="\n".join((first.detail, *remarks))),)

    def _supply(
        self, name: str, allowed: SpecifierSet, pins: Collection[LockedFile], *, is_trial: bool
    ) -> bool:
        """Make one more release of `name` available to uv, and return whether that worked."""
        releases = self._within(name, allowed)
        if not is_trial and self._take_later(name, allowed):
            return True
        # NVIDIA's source archives only download a wheel, and a framework takes days to build.
        if name == self._framework or name.startswith("nvidia-") or self._has_wheel(name, allowed):
            return False
        # In a trial an older wheel already works, so skip releases with wheels for other targets.
        usable = {v: one for v, one in releases.items() if not (is_trial and one.has_wheels)}
        return self._sources.add_from_index(name, usable, pins)

    def _has_wheel(self, name: str, allowed: SpecifierSet) -> bool:
        releases = self._within(name, allowed)
        return bool(releases) and releases[max(releases)].fits

    def _explain(self, failure: uv.NoWheel) -> Fault:
        """Return the error to report for a missing wheel.

        If the newest release has a wheel, the real cause is a conflict, and old releases without
        wheels are irrelevant.
        """
        finding = failure.findings[0]
        if failure.needed and all(self._has_wheel(*one) for one in failure.needed.items()):
            fix = f"pin a version of {' and '.join(failure.needed)} to see what it conflicts with"
            detail = "\n".join(finding.detail.splitlines()[-8:])
            return Fault(uv.unresolvable(self._files.target, fix, finding.where, detail))
        return failure

    def _take_later(self, name: str, allowed: SpecifierSet) -> bool:
        """Allow the first wheel of `name` published after `as_of`, if there is one.

        Return whether that changed anything.
        """
        releases = self.releases(name).items()
        matching = (
            one for version, one in releases if version in allowed and not version.is_prerelease
        )
        day = min((day for release in matching for day in release.later_days), default=None)
        if not day or name in self._later_days:
            return False
        self._later_days[name] = day
        return True

    def late_wheels(self) -> Iterator[Finding]:
        """Warn about each package whose wheel was published after `as_of`."""
        platform, as_of = self._files.target.platform, self._file.stack.as_of
        for name, day in self._later_days.items():
            message = f"{name} had no wheel for {platform} by {as_of}, "
            message += f"so it is resolved as of {day}"
            fix = "to build the older version from its source, pin it in packages.pip"
            yield warning("newer-than-as-of", message, fix, self._file.where("as_of"))

    def _locate(self, uv_output: str) -> str:
        file = self._file
        if "exclude-newer" in uv_output:
            return file.where("as_of")
        words = set(re.findall(r"\w[\w-]*", uv_output))
        for index, text in enumerate(file.stack.packages.pip):
            if project_of(text) in words:
                return file.where("packages", "pip", index)
        return file.where("framework", "version")
