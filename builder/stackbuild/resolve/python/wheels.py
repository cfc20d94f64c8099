"""Resolves a stack's Python packages: a wheel for each, or else its source archive."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of, wanted_by
from stackbuild.fetch.downloads import CONNECTIONS
from stackbuild.findings import Finding
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.resolve.python import uv
from stackbuild.resolve.python.metadata_wheels import write_metadata_wheel
from stackbuild.resolve.python.sdist_supply import Sdist, SdistSupply
from stackbuild.resolve.python.vendor_wheel import vendor_wheel
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.resolve.python.wheel_search import WheelSearch
from stackbuild.stack.values import SOURCE_SUFFIXES, is_local, is_local_source, project_of
from stackbuild.workspace import Workspace


@dataclass(frozen=True)
class Adjustments:
    """What a caller changes about the stack's requirements for one resolution."""

    constraints: tuple[str, ...] = ()
    # Each replaces whatever any package requires of the same name.
    overrides: tuple[str, ...] = ()
    # Wheels from a vendor's index, each with its metadata, that replace the index's.
    substitutes: tuple[tuple[LockedFile, str], ...] = ()
    # For these packages, a suffix such as +cu118 is left out of the stack's requirement.
    any_build_of: tuple[str, ...] = ()

    def with_constraint(self, text: str) -> Adjustments:
        return replace(self, constraints=(*self.constraints, text))

    def with_override(self, text: str) -> Adjustments:
        return replace(self, overrides=(*self.overrides, text))

    def with_substitute(self, wheel: LockedFile, metadata: str) -> Adjustments:
        """Return a copy in which `wheel` replaces the index's wheels of that package."""
        return replace(self, substitutes=(*self.substitutes, (wheel, metadata)))


@dataclass(frozen=True)
class Resolved:
    """The result of one resolution, with the adjustments that led to it."""

    wheels: tuple[LockedFile, ...]
    sources: tuple[Sdist, ...]
    adjustments: Adjustments
    findings: tuple[Finding, ...]

    @property
    def versions(self) -> dict[str, str]:
        """The version of each package, including those built from source."""
        files = (*self.wheels, *(sdist.archive for sdist in self.sources))
        return {file.name: file.version for file in files}


class WheelResolver:
    """Resolves the Python packages of one stack for one platform."""

    def __init__(self, workspace: Workspace, checked: CheckedStack, target: Target) -> None:
        self.files = WheelFiles(workspace, checked, target)
        self._workspace = workspace
        self._checked = checked
        self._scratch = workspace.cleanup.enter_context(workspace.cache.scratch())
        (self._scratch / "sources").mkdir()
        self._sources = SdistSupply(workspace, checked.file, self.files, self._scratch / "sources")
        self._named_files = self._files_named_by_the_stack()
        framework = distribution_of(checked)
        self.search = WheelSearch(workspace, checked.file, self.files, self._sources, framework)
        self._vendor_wheel = None
        if framework not in self._named_files:
            self._vendor_wheel = vendor_wheel(workspace, checked, target)

    def fixed_names(self, adjustments: Adjustments) -> set[str]:
        """Return the packages that come from one particular file, and not from an index."""
        return {*self._named_files, *self._substitutes(adjustments)}

    def solve(self, pins: Collection[LockedFile], adjustments: Adjustments) -> Resolved:
        """Resolve the image's packages. `pins` are kept wherever the requirements allow."""
        wanted, asked = wanted_by(self._checked), set()
        with self._workspace.task(f"resolve wheels for {self.files.target.platform}"):
            # A resolved package can have undeclared dependencies of its own.
            while (wanted.pip, wanted.constraints) not in asked:
                asked.add((wanted.pip, wanted.constraints))
                from_index = (text for text in wanted.pip if not is_local(text))
                requirements = [self._plain(text, adjustments) for text in from_index]
                requirements += self._fixed_requirements(adjustments)
                packages = self._resolve(requirements, wanted.constraints, pins, adjustments)
                versions = {package["name"]: package["version"] for package in packages}
                wanted = wanted_by(self._checked, versions)
            return self._locked(packages, pins, adjustments)

    def solve_build_environment(
        self,
        requirements: Sequence[str],
        constraints: Sequence[str],
        pins: Collection[LockedFile],
        adjustments: Adjustments,
    ) -> Resolved:
        """Resolve a build environment, with the image's files for the packages that they share."""
        bounds = [*constraints, *self._fixed_requirements(adjustments)]
        return self._locked(
            self._resolve(requirements, bounds, pins, adjustments), pins, adjustments
        )

    def _files_named_by_the_stack(self) -> dict[str, str]:
        """Map each package that the stack names by a path or a URL to the URL that uv reads."""
        file, packages = self._checked.file, self._checked.stack.packages
        urls = {
            name: Path(os.path.abspath(file.directory / path)).as_uri()
            for name, path in self.files.local_wheels().items()
        }
        sdists = [self._sources.add_local(text) for text in filter(is_local_source, packages.pip)]
        for index, requirement in packages.requirements():
            if requirement.url and urlsplit(requirement.url).path.endswith(SOURCE_SUFFIXES):
                where = file.where("packages", "pip", index)
                sdists.append(self._sources.add_url(requirement, where))
            elif requirement.url and self.files.target.needs(requirement):
                urls[project_of(requirement.name)] = requirement.url
        return urls | {sdist.archive.name: sdist.metadata_wheel.as_uri() for sdist in sdists}

    def _substitutes(self, adjustments: Adjustments) -> dict[str, tuple[LockedFile, str]]:
        pairs = filter(None, (self._vendor_wheel, *adjustments.substitutes))
        return {wheel.name: (wheel, metadata) for wheel, metadata in pairs}

    def _fixed_requirements(self, adjustments: Adjustments) -> list[str]:
        urls = dict(self._named_files)
        for name, (wheel, metadata) in self._substitutes(adjustments).items():
            urls[name] = write_metadata_wheel(self._scratch, name, wheel.version, metadata).as_uri()
        return [f"{name} @ {url}" for name, url in urls.items()]

    def _plain(self, text: str, adjustments: Adjustments) -> str:
        """Remove the parts of a requirement that a fixed file or the CUDA build decides."""
        requirement, name = Requirement(text), project_of(text)
        if name in self._substitutes(adjustments) or (
            name in self._named_files and requirement.url
        ):
            requirement.specifier, requirement.url = SpecifierSet(), None
        elif name in adjustments.any_build_of:
            requirement.specifier = SpecifierSet(re.sub(r"\+cu\d+", "", str(requirement.specifier)))
        return str(requirement)

    def _resolve(
        self,
        requirements: Sequence[str],
        constraints: Sequence[str],
        pins: Collection[LockedFile],
        adjustments: Adjustments,
    ) -> list[dict[str, Any]]:
        request = uv.Request(
            requirements=requirements,
            constraints=[*constraints, *adjustments.constraints],
            overrides=adjustments.overrides,
            pins={pin.name: pin.version for pin in pins},
            as_of=self._checked.stack.as_of,
            later_days={},
            extra_wheels=self._sources.directory,
        )
        return self.search.resolve(request, pins)

    def _locked(
        self, packages: list[dict[str, Any]], pins: Collection[LockedFile], adjustments: Adjustments
    ) -> Resolved:
        local, substitutes = self.files.local_wheels(), self._substitutes(adjustments)

        def lock(package: dict[str, Any]) -> LockedFile | Sdist:
            name = package["name"]
            if name in local:
                return self.files.lock_local(package, local[name])
            if name in substitutes:
                return substitutes[name][0]
            sdist = self._sources.sdists.get((name, package["version"]))
            return sdist or self.files.lock_remote(package, pins)

        ordered = sorted(packages, key=lambda package: package["name"])
        found = self._workspace.map(lock, ordered, CONNECTIONS)
        return Resolved(
            wheels=tuple(item for item in found if isinstance(item, LockedFile)),
            sources=tuple(item for item in found if isinstance(item, Sdist)),
            adjustments=adjustments,
            findings=tuple(self.search.late_wheels()),
        )
