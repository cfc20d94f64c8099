"""Resolves the wheels of a CUDA stack: the framework's build, and the pinned cuDNN and NCCL."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from stackbuild.accelerators.cuda.config import CudaConfig
from stackbuild.accelerators.cuda.host_rules import HostRules
from stackbuild.accelerators.cuda.library_rules import (
    TITLES,
    judge_library_pins,
    known_libraries,
    library_pins,
)
from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of
from stackbuild.check.waivers import accepted
from stackbuild.findings import Fault, Finding, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.resolve.cuda.build_finder import BuildFinder, FoundBuild
from stackbuild.resolve.cuda.conda_specs import nvcc_specs
from stackbuild.resolve.python.wheels import Adjustments, Resolved, WheelResolver
from stackbuild.stack.values import package_name
from stackbuild.versions import is_older, meets_pin
from stackbuild.workspace import Workspace


@dataclass(frozen=True)
class LibraryWheel:
    """NVIDIA's wheel of cuDNN or NCCL, as the framework or its add-on requires it."""

    name: str
    allowed: SpecifierSet
    built_with: str


@dataclass(frozen=True)
class CudaWheels:
    """The resolved wheels of a CUDA stack, and what the framework's build says about itself."""

    config: CudaConfig
    target: Target
    resolved: Resolved
    version: str
    # Whether the wheels provide CUDA's libraries. If not, they come from conda-forge.
    brings_libraries: bool
    # For `cudnn` and `nccl`: the version that the framework was built with, and NVIDIA's wheel.
    built_with: Mapping[str, str]
    library_wheels: Mapping[str, LibraryWheel]
    findings: tuple[Finding, ...]

    @property
    def nvcc_specs(self) -> list[str]:
        """The conda specs of nvcc and the headers for this CUDA version."""
        return nvcc_specs(
            self.version, self.target.platform, with_headers=not self.brings_libraries
        )


def resolve_cuda_wheels(
    workspace: Workspace,
    checked: CheckedStack,
    config: CudaConfig,
    wheels: WheelResolver,
    pins: Collection[LockedFile],
) -> CudaWheels:
    """Find the framework's build, check the stack's pins against it, and then apply them."""
    finder, target = BuildFinder(workspace, checked, config, wheels), wheels.files.target
    found = finder.find(pins)
    library_wheels = _library_wheels(checked, config, wheels, found)
    built_with = known_libraries(config)
    if found.built_for.cudnn:
        built_with["cudnn"] = found.built_for.cudnn
    built_with |= {library: wheel.built_with for library, wheel in library_wheels.items()}

    title = f"{checked.facts.title(checked.stack.framework)} on CUDA {found.version}"
    findings = [*judge_library_pins(checked, config, title, built_with, confirmed=True)]
    if config.version is None:
        hosts = HostRules(checked, replace(config, version=found.version), title)
        findings += [*hosts.gpus(target.platform), *hosts.driver()]
    findings = accepted(findings, checked.stack.waive)

    build = CudaWheels(
        config=config,
        target=target,
        resolved=found.resolved,
        version=found.version,
        brings_libraries=_brings_libraries(config, found),
        built_with=built_with,
        library_wheels=library_wheels,
        findings=tuple(findings),
    )
    adjustments = _with_library_pins(checked, build, wheels, title)
    if config.version is None:
        adjustments = replace(adjustments, cuda=found.version)
    if adjustments == found.resolved.adjustments:
        return build
    return replace(build, resolved=finder.solve(found.version, pins, adjustments).resolved)


def _brings_libraries(config: CudaConfig, found: FoundBuild) -> bool:
    if not config.framework.add_on:
        return found.built_for.brings_libraries
    # An old release may lack the extra that requires NVIDIA's wheels.
    return any(name.startswith("nvidia-cudnn") for name in found.resolved.versions)


def _library_wheels(
    checked: CheckedStack, config: CudaConfig, wheels: WheelResolver, found: FoundBuild
) -> dict[str, LibraryWheel]:
    if not found.built_for.brings_libraries:
        return {}
    add_on, resolved = config.framework.add_on, found.resolved
    requirer = add_on.name_for(found.version) if add_on else distribution_of(checked)
    contents = wheels.files.contents.of(
        next(one for one in resolved.wheels if one.name == requirer)
    )
    markers, extra = wheels.files.target.markers, add_on.extra if add_on else ""
    by_library = {}
    for requirement in contents.requirements(markers, extra):
        name = package_name(requirement.name)
        if match := re.fullmatch(r"nvidia-(cudnn|nccl)(-cu\d+)?", name):
            lowest = [b.version for b in requirement.specifier if b.operator in ("==", ">=")]
            version = lowest[0] if lowest else resolved.versions[name]
            by_library[match[1]] = LibraryWheel(name, requirement.specifier, version)
    return by_library


def _with_library_pins(
    checked: CheckedStack, build: CudaWheels, wheels: WheelResolver, title: str
) -> Adjustments:
    """Return the adjustments that make uv take the cuDNN and NCCL that the stack pins."""
    adjustments = build.resolved.adjustments
    if not build.brings_libraries:
        return adjustments
    for library, pin in library_pins(build.config).items():
        wheel = build.library_wheels.get(library)
        if wheel is None and not meets_pin(build.built_with.get(library, ""), pin):
            message = f"{TITLES[library]} is built into {title}, and cannot be replaced"
            where = checked.where("cuda", library)
            raise Fault(error("built-in-library", message, f"remove cuda.{library}", where))
        if wheel and not meets_pin(build.resolved.versions[wheel.name], pin):
            requirement = _requirement(checked, wheels, library, wheel.name, pin)
            # A pin within the framework's own range needs no override.
            if wheel.allowed.contains(pin):
                adjustments = adjustments.with_constraint(requirement)
            else:
                adjustments = adjustments.with_override(requirement)
    return adjustments


def _requirement(
    checked: CheckedStack, wheels: WheelResolver, library: str, name: str, pin: str
) -> str:
    releases = wheels.search.releases(name)
    versions = [str(version) for version in sorted(releases) if releases[version].fits]
    if not any(meets_pin(version, pin) for version in versions):
        later = [one for one in versions if not is_older(one, pin, 2)][:5] or versions[-3:]
        message = f"the index has no {name} {pin}"
        if checked.stack.as_of:
            message += " published by the as_of date"
        fix = f"set cuda.{library} to one of: {', '.join(later)}"
        raise Fault(error("unresolvable", message, fix, checked.where("cuda", library)))
    return f"{name}=={pin}" if "post" in pin else f"{name}=={pin}.*"
