"""Resolves Python, its packages and CUDA's libraries for one platform, and checks the result."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from stackbuild.accelerators.cuda.selection import CudaSelection
from stackbuild.check.checked import CheckedStack
from stackbuild.check.cpu_build import needs_cpu_build
from stackbuild.check.needs import omitted_paths, wanted_by
from stackbuild.check.rules import judge_other_frameworks
from stackbuild.check.waivers import accepted
from stackbuild.findings import Finding
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.platforms import Platform
from stackbuild.resolve.conda import CondaRecords, CondaResolver, locked_files
from stackbuild.resolve.cuda.frameworkless import resolve_without_framework
from stackbuild.resolve.cuda.libraries import resolve_cuda_libraries
from stackbuild.resolve.cuda.summary import lock_cuda
from stackbuild.resolve.cuda.wheels import resolve_cuda_wheels
from stackbuild.resolve.python.amendments import amendments_of
from stackbuild.resolve.python.build_environments import BuildEnvironments
from stackbuild.resolve.python.conflicts import file_conflicts, installed_files
from stackbuild.resolve.python.cpu_build_finder import CpuBuildFinder
from stackbuild.resolve.python.part import PythonPart
from stackbuild.resolve.python.result_rules import (
    libraries_fit,
    misspelt_names,
    needless_nvidia_wheels,
    size_of_cuda_build,
)
from stackbuild.resolve.python.wheels import Adjustments, WheelResolver
from stackbuild.workspace import Workspace

Files = tuple[LockedFile, ...]


@dataclass(frozen=True)
class PythonResolver:
    """Resolves the conda packages, wheels and source builds of one stack for one platform."""

    workspace: Workspace
    checked: CheckedStack
    conda: CondaResolver
    platform: Platform
    glibc: str

    def solve(
        self, pins: Collection[LockedFile], conda_pins: Collection[LockedFile]
    ) -> tuple[PythonPart, list[Finding]]:
        """Resolve everything under /opt/python. The pins are kept wherever possible."""
        checked, stack = self.checked, self.checked.stack
        where = (
            checked.where("packages", "conda") if stack.packages.conda else checked.where("python")
        )
        records = self._solve_conda((), conda_pins, where)
        python = next(str(r.version) for r in records if r.name.normalized == "python")
        wheels = WheelResolver(
            self.workspace, checked, Target(self.platform, python, self.glibc), pins
        )

        build = None
        if isinstance(checked.accelerator, CudaSelection):
            config = checked.accelerator.config
            if stack.framework.is_none:
                build = resolve_without_framework(checked, config, wheels, pins)
            else:
                build = resolve_cuda_wheels(self.workspace, checked, config, wheels, pins)
            resolved = build.resolved
        elif needs_cpu_build(checked):
            resolved = CpuBuildFinder(self.workspace, checked, wheels, pins).solve()
        else:
            resolved = wheels.solve(pins, Adjustments())

        def with_specs(specs: Sequence[str], kept: Collection[LockedFile] = conda_pins) -> Files:
            more = self._solve_conda([f"python=={python}", *specs], kept, checked.where("cuda"))
            return locked_files(more, resolved.versions, where)

        if build:
            cudnn_versions = self.conda.versions("cudnn", self.platform)
            libraries = resolve_cuda_libraries(
                checked, build, with_specs, cudnn_versions, conda_pins
            )
            conda = libraries.files
        else:
            conda = locked_files(records, resolved.versions, where)

        contents = wheels.files.contents.of_all(resolved.wheels)
        omitted = omitted_paths(
            stack, checked.facts, resolved.versions, conda, build.version if build else None
        )
        paths = {
            name: installed_files(one, omitted.get(name, ())) for name, one in contents.items()
        }
        cuda, findings = None, []
        if build:
            cuda, found = lock_cuda(checked, build, conda, contents, paths)
            findings += [*build.findings, *libraries.findings, *found]
        findings += file_conflicts(paths, checked.where("packages"), stack.waive)
        findings += judge_other_frameworks(checked, resolved.versions)
        metadata = {name: wheel.metadata for name, wheel in contents.items()}
        metadata |= {
            sdist.archive.name: "\n".join(sdist.info.requires) for sdist in resolved.sources
        }
        findings += misspelt_names(checked, resolved.versions, metadata)
        findings += libraries_fit(checked, resolved.versions)
        findings += needless_nvidia_wheels(checked, contents, wheels.files.target.markers)
        findings += size_of_cuda_build(checked, resolved.wheels, contents, wheels.files.target)
        findings += [*wheels.held_back(resolved, pins), *resolved.findings]
        findings = accepted(findings, stack.waive)

        environments = BuildEnvironments(checked, wheels, resolved, cuda)
        builds = [environments.lock(sdist, pins) for sdist in resolved.sources]
        sources = tuple(source for source, _ in builds)
        findings += accepted((finding for _, found in builds for finding in found), stack.waive)
        project = None
        if stack.project:
            project, found = environments.lock_project(stack.project, pins)
            findings += accepted(found, stack.waive)

        amendments = tuple(amendments_of(stack, resolved.versions, contents))
        part = PythonPart(conda, resolved.wheels, cuda, sources, (), project, amendments)
        if build and any("cuda" in one.languages for one in part.builds):
            with_nvcc = with_specs([*libraries.specs, *build.nvcc_specs], [*conda_pins, *conda])
            part = replace(part, nvcc=tuple(file for file in with_nvcc if file not in conda))
        return part, findings

    def _solve_conda(
        self, more: Sequence[str], pins: Collection[LockedFile], where: str
    ) -> CondaRecords:
        specs = [*wanted_by(self.checked).conda, *more]
        last_of_each = {pin.name: pin for pin in pins}.values()
        return self.conda.solve(specs, self.platform, self.glibc, last_of_each, where)
