"""Resolves a stack's Python packages: a wheel for each, or else its source archive."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.check.needs import distribution_of, wanted_by
from stackbuild.facts.tables import Facts
from stackbuild.fetch.downloads import CONNECTIONS
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.resolve.python import uv
from stackbuild.resolve.python.metadata_wheels import write_stand_in
from stackbuild.resolve.python.sdist_supply import Offer, SourceOffers
from stackbuild.resolve.python.vendor_wheel import vendor_wheel
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.resolve.python.wheel_search import WheelSearch
from stackbuild.stack.loader import StackFile
from stackbuild.stack.values import SOURCE_SUFFIXES, is_local, is_local_source, project_of
from stackbuild.workspace import Workspace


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
        self.files = WheelFiles(workspace, file, facts, target)
        self.exclusions: list[str] = []
        self.overrides: list[str] = []
        # For these, a suffix such as +cu118 is left out of the requirement.
        self.chosen_by_cuda: Collection[str] = ()
        # The packages that come from one place and no other: the file that the resolver reads.
        self.fixed = {
            name: self._uri(file, path) for name, path in self.files.local_wheels().items()
        }
        self._workspace = workspace
        self._file = file
        self._facts = facts
        self._substitutes: dict[str, LockedFile] = {}
        self._scratch = workspace.cleanup.enter_context(workspace.cache.scratch())
        (self._scratch / "sources").mkdir()
        self._sources = SourceOffers(workspace, file, self.files, self._scratch / "sources")
        self._fix_named_files()
        name = distribution_of(file.stack, facts)
        self.search = WheelSearch(workspace, file, self.files, self._sources, name)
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
        elif name in self.chosen_by_cuda:
            requirement.specifier = SpecifierSet(re.sub(r"\+cu\d+", "", str(requirement.specifier)))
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
            self.search.later_days,
            self._sources.folder,
        )
        return self.search.resolve(request, pins)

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
