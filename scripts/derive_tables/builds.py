"""Derives `cuda_builds` rows from the requirements, version files and binaries of the wheels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from derive_tables.binaries import GpuCode, cuda_of_jax_plugin, cuda_of_tensorflow, gpu_code_in
from derive_tables.index import Index, NotDerivable, Wheel, markers_of
from derive_tables.releases import MAIN_PLATFORM, SOURCE, projects_of
from stackbuild.facts.cuda import AddOn, CudaBuild, CudaFramework
from stackbuild.facts.tables import Facts
from stackbuild.platforms import PLATFORMS, Platform
from stackbuild.resolve.cuda.built_for import built_for
from stackbuild.versions import fields


@dataclass(frozen=True)
class Build:
    """A CUDA build on the index. Its row has no GPU code, which takes long to read."""

    row: CudaBuild
    # The wheel with the GPU code, for each platform.
    kernel_wheels: Mapping[Platform, Wheel]


class BuildReader:
    """Finds the CUDA builds of one framework."""

    def __init__(self, index: Index, facts: Facts, framework: CudaFramework) -> None:
        self._index = index
        self._facts = facts
        self._framework = framework
        self._name = framework.name
        self._gpu_code: dict[str, GpuCode] = {}

    def builds(self, version: Version) -> list[Build]:
        """Return the CUDA builds that the index has of one release."""
        add_on = self._framework.add_on
        if add_on is None:
            return self._own_builds(version)
        if self._name == "tensorflow":
            return list(self._tensorflow_builds(version, add_on))
        return list(self._jax_builds(version, add_on))

    def with_gpu_code(self, build: Build) -> CudaBuild:
        """Return the build's complete row. This reads hundreds of megabytes of a real wheel."""
        code = {platform: self._code_of(wheel) for platform, wheel in build.kernel_wheels.items()}
        machine_code = {platform.arch: one.machine_code for platform, one in code.items()}
        # A row has one list of PTX for all platforms.
        ptx = set.intersection(*(set(one.ptx) for one in code.values()))
        return build.row.model_copy(update={**machine_code, "ptx": tuple(sorted(ptx, key=fields))})

    def _code_of(self, wheel: Wheel) -> GpuCode:
        if str(wheel) not in self._gpu_code:
            rows = (row for row in self._facts.imports if wheel.project in row.distributions)
            patterns = [pattern for row in rows for pattern in row.kernels]
            with self._index.opened(wheel) as archive:
                self._gpu_code[str(wheel)] = gpu_code_in(archive, patterns)
        return self._gpu_code[str(wheel)]

    def _own_builds(self, version: Version) -> list[Build]:
        """Return the builds of a framework whose own wheel is made for one CUDA version."""
        project = projects_of(self._facts, self._name)[-1]
        by_cuda: dict[str, Build] = {}
        for platform in (one for one in PLATFORMS if str(one) in self._framework.platforms):
            if not (wheel := self._index.wheel(project, version, platform)):
                continue
            contents, markers = self._index.contents(wheel), markers_of(platform)
            found = built_for(str(version), contents, self._framework, markers)
            if found.cuda is None:
                raise NotDerivable(f"{wheel} does not say which CUDA it was built for")
            for cuda in found.cuda:
                row = self._row(version, cuda, list(contents.requirements(markers)), found.cudnn)
                build = by_cuda.get(cuda, Build(row, {}))
                by_cuda[cuda] = Build(build.row, {**build.kernel_wheels, platform: wheel})
        return list(map(_as_default, by_cuda.values()))

    def _jax_builds(self, version: Version, add_on: AddOn) -> Iterator[Build]:
        """Yield one build for each CUDA plugin. The default is that of the extra `jax[cuda]`."""
        own = self._index.wheel(
            self._facts.framework(self._name).distribution, version, MAIN_PLATFORM
        )
        of_extra = self._requirements(own, "cuda") if own else []
        for major in self._majors():
            name = add_on.name_for(str(major))
            plugin = self._index.wheel(name, version, MAIN_PLATFORM)
            kernels = self._index.wheel(name.replace("-plugin", "-pjrt"), version, MAIN_PLATFORM)
            if not (plugin and kernels):
                continue
            with self._index.opened(plugin) as archive:
                built_with = cuda_of_jax_plugin(archive, major)
            requirements = self._requirements(plugin, add_on.extra)
            cuda = self._usable_toolkits(built_with, requirements, add_on)[0]
            build = Build(self._row(version, cuda, requirements), {MAIN_PLATFORM: kernels})
            is_default = any(canonicalize_name(one.name) == name for one in of_extra)
            yield _as_default(build) if is_default else build

    def _tensorflow_builds(self, version: Version, add_on: AddOn) -> Iterator[Build]:
        """Yield one build for each CUDA that the extra accepts. The default is the newest."""
        if not (wheel := self._index.wheel(add_on.distribution, version, MAIN_PLATFORM)):
            return
        requirements = self._requirements(wheel, add_on.extra)
        # Such an extra requires wheels that are not on the index.
        if any(one.name.startswith("tensorrt") for one in requirements):
            return
        with self._index.opened(wheel) as archive:
            toolkits = self._usable_toolkits(cuda_of_tensorflow(archive), requirements, add_on)
        for cuda in toolkits:
            build = Build(self._row(version, cuda, requirements), {MAIN_PLATFORM: wheel})
            yield _as_default(build) if cuda == toolkits[-1] else build

    def _majors(self) -> list[int]:
        """Return CUDA's major versions, from the oldest that the framework has a row for."""
        own = (fields(row.cuda)[0] for row in self._facts.cuda_builds if row.package == self._name)
        oldest = min(own, default=0)
        majors = {fields(toolkit.version)[0] for toolkit in self._facts.cuda_toolkits}
        return sorted(major for major in majors if major >= oldest)

    def _usable_toolkits(
        self, built_with: str, requirements: list[Requirement], add_on: AddOn
    ) -> list[str]:
        """Return `built_with` and the later CUDAs of its major version, if they are accepted."""
        of_toolkit = (one for one in requirements if canonicalize_name(one.name) in add_on.toolkit)
        limits = [one.specifier for one in of_toolkit]
        limits.append(SpecifierSet(f">={built_with},=={fields(built_with)[0]}.*"))
        known = {built_with, *(toolkit.version for toolkit in self._facts.cuda_toolkits)}
        usable = [
            v for v in known if not any((one & f"=={v}.*").is_unsatisfiable() for one in limits)
        ]
        if not usable:
            raise NotDerivable(f"it was built with CUDA {built_with}, but accepts no known CUDA")
        return sorted(usable, key=fields)

    def _requirements(self, wheel: Wheel, extra: str) -> list[Requirement]:
        return list(self._index.contents(wheel).requirements(markers_of(MAIN_PLATFORM), extra))

    def _row(
        self, version: Version, cuda: str, requirements: list[Requirement], cudnn: str | None = None
    ) -> CudaBuild:
        return CudaBuild(
            package=self._name,
            versions=f"=={version}",
            cuda=cuda,
            cudnn=_oldest_accepted("cudnn", requirements) or cudnn,
            nccl=_oldest_accepted("nccl", requirements),
            source=SOURCE,
        )


def _as_default(build: Build) -> Build:
    platforms = tuple(map(str, build.kernel_wheels))
    return replace(build, row=build.row.model_copy(update={"default_on": platforms}))


def _oldest_accepted(library: str, requirements: Iterable[Requirement]) -> str | None:
    """Return the version that is pinned for one of NVIDIA's libraries, or its minimum."""
    bounds = (
        bound.version
        for one in requirements
        if re.fullmatch(rf"nvidia-{library}(-cu\d+)?", canonicalize_name(one.name))
        for bound in one.specifier
        if bound.operator in ("==", ">=", "~=")
    )
    return next((version.removesuffix(".*") for version in bounds), None)
