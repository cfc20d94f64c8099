"""Resolves a stack's Python packages: a wheel for each, or else its source archive."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from stackbuild.compat.facts import Facts
from stackbuild.compat.needs import distribution_of, wanted_by
from stackbuild.findings import Finding, warning
from stackbuild.lock import uv
from stackbuild.lock.source_offers import Offer, SourceOffers
from stackbuild.lock.stand_ins import write_stand_in
from stackbuild.lock.target import Target
from stackbuild.lock.vendor_wheel import vendor_wheel
from stackbuild.lock.wheel_files import WheelFiles
from stackbuild.stack.loader import StackFile
from stackbuild.stack.values import SOURCE_SUFFIXES, is_local, is_local_source, project_of
from stackbuild.store.downloads import CONNECTIONS
from stackbuild.store.http import FetchFailed
from stackbuild.store.locked_file import LockedFile
from stackbuild.store.workspace import Workspace


@dataclass(frozen=True)
class Resolved:
    wheels: tuple[LockedFile, ...]
    sources: tuple[Offer, ...]

    @property
    def versions(self) -> dict[str, str]:
        files = (*self.wheels, *(offer.archive for offer in self.sources))
        return {file.name: file.version for file in files}


class WheelResolver:
    """`exclusions`, `overrides` and `substitute` steer the next `solve`."""

    def __init__(self, workspace: Workspace, file: StackFile, facts: Facts, target: Target) -> None:
        self.findings: list[Finding] = []
        self.files = WheelFiles(workspace, file, facts, target)
        self.exclusions: list[str] = []
        self.overrides: list[str] = []
        # The packages that come from one place and no other: the file that the resolver reads.
        self.fixed = {
            name: self._uri(file, path) for name, path in self.files.local_wheels().items()
        }
        self._workspace = workspace
        self._file = file
        self._facts = facts
        self._later_days: dict[str, str] = {}
        self._substitutes: dict[str, LockedFile] = {}
        self._scratch = workspace.cleanup.enter_context(workspace.cache.scratch())
        (self._scratch / "sources").mkdir()
        self._sources = SourceOffers(workspace, file, self.files, self._scratch / "sources")
        self._fix_named_files()
        name = distribution_of(file.stack, facts)
        if name not in self.fixed and (found := vendor_wheel(workspace, file.stack, facts, target)):
            self.substitute(*found)

    def substitute(self, wheel: LockedFile, metadata: str) -> None:
        stand_in = write_stand_in(self._scratch, wheel.name, wheel.version, metadata)
        self.fixed[wheel.name], self._substitutes[wheel.name] = stand_in.as_uri(), wheel

    def solve(self, pins: Collection[LockedFile]) -> Resolved:
        stack = self._file.stack
        wanted, asked = wanted_by(stack, self._facts), set()
        with self._workspace.task(f"resolve wheels for {self.files.target.platform}"):
            # A resolved package can have undeclared needs of its own.
            while (wanted.pip, wanted.constraints) not in asked:
                asked.add((wanted.pip, wanted.constraints))
                requirements = [self._plain(text) for text in wanted.pip if not is_local(text)]
                requirements += self._fixed_requirements()
                packages = self._resolve(requirements, wanted.constraints, pins)
                versions = {package["name"]: package["version"] for package in packages}
                wanted = wanted_by(stack, self._facts, versions)
            return self._locked(packages, pins)

    def solve_apart(
        self, requirements: Sequence[str], constraints: Sequence[str], pins: Collection[LockedFile]
    ) -> Resolved:
        """For an environment other than the image's, with the same files for the same packages."""
        bounds = [*constraints, *self._fixed_requirements()]
        return self._locked(self._resolve(requirements, bounds, pins), pins)

    @staticmethod
    def _uri(file: StackFile, path: str) -> str:
        return Path(os.path.abspath(file.folder / path)).as_uri()

    def _fix_named_files(self) -> None:
        packages = self._file.stack.packages
        offers = [self._sources.offer_local(text) for text in filter(is_local_source, packages.pip)]
        for index, requirement in packages.requirements():
            if requirement.url and urlsplit(requirement.url).path.endswith(SOURCE_SUFFIXES):
                where = self._file.where("packages", "pip", index)
                offers.append(self._sources.offer_url(requirement, where))
            elif requirement.url and self.files.target.needs(requirement):
                self.fixed[project_of(requirement.name)] = requirement.url
        self.fixed |= {offer.archive.name: offer.stand_in.as_uri() for offer in offers}

    def _fixed_requirements(self) -> list[str]:
        return [f"{name} @ {url}" for name, url in self.fixed.items()]

    def _plain(self, text: str) -> str:
        """What `fixed` settles is not asked for twice. A vendor's version may have a suffix."""
        requirement, name = Requirement(text), project_of(text)
        if name in self._substitutes or (name in self.fixed and requirement.url):
            requirement.specifier, requirement.url = SpecifierSet(), None
        return str(requirement)

    def _resolve(
        self, requirements: Sequence[str], constraints: Sequence[str], pins: Collection[LockedFile]
    ) -> list[dict[str, Any]]:
        request = uv.Request(
            requirements,
            [*constraints, *self.exclusions],
            self.overrides,
            {pin.name: pin.version for pin in pins},
            self._file.stack.as_of,
            self._later_days,
            self._sources.folder,
        )
        while True:
            try:
                packages = uv.resolve(self._workspace, self.files.target, request, self._locate)
            except uv.NoWheel as failure:
                name, allowed = failure.project, failure.versions
                if not (self._take_later(name, allowed) or self._offer(name, allowed, pins)):
                    raise
                continue
            # The resolver would sooner take an old pre-release than a release with no wheel.
            stale = [
                package["name"]
                for package in packages
                if self._is_unasked_prerelease(package, requirements)
                and self._offer(package["name"], SpecifierSet(f">{package['version']}"), pins)
            ]
            if not stale:
                return packages
            request = replace(
                request, pins={n: v for n, v in request.pins.items() if n not in stale}
            )

    def _is_unasked_prerelease(self, package: dict[str, Any], requirements: Sequence[str]) -> bool:
        name = package["name"]
        asked = (Requirement(text).specifier for text in requirements if project_of(text) == name)
        is_known = name in self.fixed or any(name == other for other, _ in self._sources.offers)
        is_asked = any(specifier.prereleases for specifier in asked)
        return Version(package["version"]).is_prerelease and not is_known and not is_asked

    def _offer(self, name: str, allowed: SpecifierSet, pins: Collection[LockedFile]) -> bool:
        # NVIDIA's source archives only download a wheel, and a framework takes days to build.
        framework = distribution_of(self._file.stack, self._facts)
        is_buildable = name not in ("", framework) and not name.startswith("nvidia-")
        return is_buildable and self._sources.offer_from_index(name, allowed, pins)

    def _take_later(self, name: str, allowed: SpecifierSet) -> bool:
        """Where `as_of` leaves a package with no wheel, it gets the first one that came after."""
        as_of = self._file.stack.as_of
        if not as_of or not name or name in self._later_days:
            return False
        if not (day := self._first_wheel_after(name, allowed, as_of)):
            return False
        self._later_days[name] = day
        message = f"{name} had no wheel for {self.files.target.platform} by {as_of}"
        message += f", so it is taken as of {day}"
        fix = "to build the older version from its source, pin it in packages.pip"
        self.findings.append(warning("newer-than-as-of", message, fix, self._file.where("as_of")))
        return True

    def _first_wheel_after(self, project: str, allowed: SpecifierSet, day: str) -> str | None:
        days = []
        for listing in self._workspace.sources.listings(project):
            for offer in () if isinstance(listing, FetchFailed) else listing[1]:
                with suppress(InvalidWheelFilename, InvalidVersion):
                    _, version, _, offered = parse_wheel_filename(offer.filename)
                    is_usable = version in allowed and not (
                        offer.is_yanked or version.is_prerelease
                    )
                    if offer.upload_time and is_usable and not offered.isdisjoint(self.files.ranks):
                        days.append(offer.upload_time.date().isoformat())
        return min((later for later in days if later > day), default=None)

    def _locate(self, complaint: str) -> str:
        file = self._file
        if "exclude-newer" in complaint:
            return file.where("as_of")
        words = set(re.findall(r"\w[\w-]*", complaint))
        for index, text in enumerate(file.stack.packages.pip):
            if project_of(text) in words:
                return file.where("packages", "pip", index)
        for library in ("cudnn", "nccl") if self.overrides else ():
            if f"nvidia-{library}" in complaint:
                return file.where("cuda", library)
        return file.where("framework", "version")

    def _locked(self, packages: list[dict[str, Any]], pins: Collection[LockedFile]) -> Resolved:
        local, offers = self.files.local_wheels(), self._sources.offers

        def lock(package: dict[str, Any]) -> LockedFile | Offer:
            name = package["name"]
            if name in local:
                return self.files.lock_local(package, local[name])
            found = self._substitutes.get(name) or offers.get((name, package["version"]))
            return found or self.files.lock_remote(package, pins)

        ordered = sorted(packages, key=lambda package: package["name"])
        found = self._workspace.map(lock, ordered, CONNECTIONS)
        return Resolved(
            tuple(item for item in found if isinstance(item, LockedFile)),
            tuple(item for item in found if isinstance(item, Offer)),
        )
