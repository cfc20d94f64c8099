"""Locks the packages that are installed while another package is built from source."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from packaging.requirements import Requirement

from stackbuild.accelerators.cuda.rules import FIRST_WITH_NVCC
from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import build_needs_of, distribution_of
from stackbuild.findings import Fault, Finding, error, note, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import CudaLock, ProjectBuild, SourceBuild
from stackbuild.project.dependencies import metadata_in, name_of_project
from stackbuild.project.metadata import UNKNOWN_VERSION
from stackbuild.resolve.python.sdist import SdistInfo
from stackbuild.resolve.python.sdist_supply import Sdist
from stackbuild.resolve.python.wheels import Resolved, WheelResolver
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.python_sections import Project
from stackbuild.versions import is_older

_WITH_PKG_RESOURCES = "setuptools<81"


class BuildEnvironments:
    """Locks a build environment for each sdist, consistent with the image's packages."""

    def __init__(
        self, checked: CheckedStack, resolver: WheelResolver, image: Resolved, cuda: CudaLock | None
    ) -> None:
        self._file, self._facts, self._stack = checked.file, checked.facts, checked.stack
        self._resolver = resolver
        self._image = image
        self._cuda = cuda
        self._framework = distribution_of(checked)

    def lock(self, sdist: Sdist, pins: Collection[LockedFile]) -> tuple[SourceBuild, list[Finding]]:
        """Lock the build of `sdist`. Raises `Fault` if a build requirement has no wheel."""
        where = self._where(sdist)
        found = self._resolve(sdist.info, pins, where)
        languages = self._languages(sdist.info)
        build = SourceBuild(archive=sdist.archive, languages=languages, wheels=found.wheels)
        findings = [*self._findings(sdist, where), *self._missing_nvcc(sdist.info, where)]
        return build, [*found.findings, *findings]

    def lock_project(
        self, project: Project, pins: Collection[LockedFile]
    ) -> tuple[ProjectBuild, list[Finding]]:
        """Lock the build of the stack's own project."""
        directory, where = self._file.directory / project.path, self._file.where("project")
        metadata = metadata_in(directory)
        info = SdistInfo(
            name=name_of_project(directory),
            version=metadata.likely_version or UNKNOWN_VERSION,
            # Its dependencies are not installed for the build, unless setup.py imports them.
            requires=(),
            build_requires=metadata.build_requires,
            languages=frozenset(metadata.languages),
            setup_imports=metadata.setup_imports,
        )
        found = self._resolve(info, pins, where)
        build = ProjectBuild(name=info.name, languages=self._languages(info), wheels=found.wheels)
        return build, [*found.findings, *self._missing_nvcc(info, where)]

    def _resolve(self, info: SdistInfo, pins: Collection[LockedFile], where: str) -> Resolved:
        requirements, constraints = self._requirements(info)
        try:
            found = self._resolver.solve_build_environment(
                requirements, constraints, [*pins, *self._image.wheels], self._image.adjustments
            )
        except Fault as failure:
            first = failure.findings[0]
            message = f"to build {info.name} from its source, {first.message}"
            raise Fault(replace(first, message=message, where=where)) from failure
        tools = set(map(project_of, info.build_requires))
        for other in (other.archive.name for other in found.sources if other.archive.name in tools):
            message = f"building {info.name} requires {other}, which has no wheel either"
            fix = f"build {other} with `pip wheel`, and put the .whl file's path in packages.pip"
            raise Fault(error("no-wheel", message, fix, where))
        return found

    def _requirements(self, info: SdistInfo) -> tuple[list[str], list[str]]:
        """Return the requirements and constraints of the build environment.

        A package that uses the framework is built against the image's version of it, whichever
        version it asks for.
        """
        target = self._resolver.files.target
        needed = [
            str(one)
            for one in map(Requirement, info.requires)
            if target.needs(one)
            and not one.url
            and project_of(one.name) not in self._stack.excludes
        ]
        named = {*map(project_of, (*needed, *info.build_requires)), *info.setup_imports}
        requirements = [*info.build_requires, "pip", *self._stack.source_builds.pip]
        # An old setup.py imports packages that it does not declare, such as numpy.
        wheels = {wheel.name for wheel in self._image.wheels} - {self._framework}
        requirements += sorted(wheels & set(map(project_of, info.setup_imports)))
        if "pkg_resources" in info.setup_imports:
            requirements.append(_WITH_PKG_RESOURCES)
        constraints = []
        if self._framework and named & {self._framework, self._stack.framework.name}:
            requirements = [text for text in requirements if project_of(text) != self._framework]
            # Such a package's setup.py tends to import what it needs at run time, too.
            requirements += [self._framework, *needed]
            constraints = [
                f"{name}=={version}"
                for name, version in self._image.versions.items()
                if name.startswith(("nvidia-", "cuda-")) or name == self._framework
                if name not in self._resolver.fixed_names(self._image.adjustments)
            ]
        versions = {
            name: self._image.versions.get(name, "0") for name in map(project_of, requirements)
        }
        needs = build_needs_of(self._facts, {**versions, info.name: info.version})
        return [*requirements, *(text for need in needs for text in need.pip)], constraints

    def _languages(self, info: SdistInfo) -> tuple[Literal["c", "cuda"], ...]:
        has_nvcc = self._cuda and not is_older(self._cuda.version, FIRST_WITH_NVCC)
        if "cuda" in info.languages and has_nvcc:
            return ("c", "cuda")
        return ("c",) if info.languages else ()

    def _where(self, sdist: Sdist) -> str:
        for index, text in enumerate(self._stack.packages.pip):
            if text == sdist.archive.file or project_of(text) == sdist.archive.name:
                return self._file.where("packages", "pip", index)
        return self._file.where("packages", "pip")

    def _findings(self, sdist: Sdist, where: str) -> Iterator[Finding]:
        title, target = f"{sdist.archive.name} {sdist.archive.version}", self._resolver.files.target
        if sdist.has_other_wheels:
            message = f"{title} has no wheel for Python {target.python} on {target.platform}, "
            message += "so it will be built from its source"
            fix = "if that fails, choose a version that has a wheel"
            yield warning("built-from-source", message, fix, where)
        elif sdist.archive.source == "pypi":
            message = f"{title} has no wheel, so it will be built from its source"
            yield note("built-from-source", message, where=where)

    def _missing_nvcc(self, info: SdistInfo, where: str) -> Iterator[Finding]:
        if "cuda" in info.languages - set(self._languages(info)):
            stack = f"CUDA {self._cuda.version}" if self._cuda else "a stack with no `cuda`"
            message = f"{info.name} {info.version} has CUDA code, and there is no nvcc for {stack}"
            fix = f"if it must compile that code, use CUDA {FIRST_WITH_NVCC} or later"
            yield warning("no-nvcc", message, fix, where)
