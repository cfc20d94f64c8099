"""Writes the CUDA part of a lock: the versions, their providers, and the replaced pins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from stackbuild.accelerators.cuda.library_rules import TITLES
from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of
from stackbuild.facts.flaws import flaws_of
from stackbuild.findings import Finding
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import CudaLock, Override
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.resolve.cuda.providers import (
    frameworks_for_other_cuda,
    made_for_other_cuda,
    providers_of,
    second_providers,
)
from stackbuild.resolve.cuda.wheels import CudaWheels
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.values import package_name


def lock_cuda(
    checked: CheckedStack,
    build: CudaWheels,
    conda: Sequence[LockedFile],
    contents: Mapping[str, WheelContents],
    paths: Mapping[str, Iterable[str]],
) -> tuple[CudaLock, list[Finding]]:
    """Record which package provides each library. `paths` has each wheel's installed files."""
    framework, config, where = distribution_of(checked), build.config, checked.where("packages")
    providers = providers_of(paths, framework, conda)
    findings = [
        *second_providers(providers, contents, framework, where),
        *made_for_other_cuda(contents, build.version, where),
        *frameworks_for_other_cuda(
            checked, contents, build.resolved.versions, build.version, build.target.markers
        ),
    ]
    if config.framework.has_nccl:
        providers.setdefault("nccl", [framework])
    available = {**{file.name: file.version for file in conda}, **build.resolved.versions}
    bundled = {"cudnn": config.build.cudnn, "nccl": config.build.nccl} if config.build else {}
    versions: dict[str, str] = {}
    overrides = []
    for library in TITLES:
        wheel = build.library_wheels.get(library)
        package = wheel.name if wheel else providers.get(library, [framework])[0]
        if package == framework:
            if version := bundled.get(library):
                versions[library] = version
            continue
        versions[library] = available[package]
        if override := _override(build, contents, library, package, available[package]):
            overrides.append(override)
    findings += flaws_of(checked, versions, config.gpus.values())
    lock = CudaLock(
        version=build.version,
        cudnn=versions.get("cudnn"),
        nccl=versions.get("nccl"),
        providers={library: packages[0] for library, packages in providers.items()},
        overrides=tuple(overrides),
    )
    return lock, findings


def _override(
    build: CudaWheels,
    contents: Mapping[str, WheelContents],
    library: str,
    package: str,
    version: str,
) -> Override | None:
    """Describe how `package` replaces the framework's own copy of a library, if it does."""
    replaces = build.built_with.get(library, "")
    if library == "nccl" and build.config.framework.has_nccl:
        return Override(package=package, version=version, replaces=replaces)
    if package not in map(project_of, build.resolved.adjustments.overrides):
        return None
    requirers = (
        name
        for name, wheel in contents.items()
        for requirement in wheel.requirements(build.target.markers)
        if package_name(requirement.name) == package and version not in requirement.specifier
    )
    required_by = tuple(dict.fromkeys(requirers))
    return Override(package=package, version=version, replaces=replaces, required_by=required_by)
