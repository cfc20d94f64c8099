"""Finds the package that provides each CUDA library. There must be only one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from stackbuild.check.checked import CheckedStack
from stackbuild.facts.rows import either
from stackbuild.findings import Finding, error, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.resolve.cuda.built_for import built_for
from stackbuild.stack.values import package_name

_IN_TOOLKIT = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc", "cupti")
_LIBRARIES = (*_IN_TOOLKIT, "nvjitlink", "cudnn", "nccl")
# From CUDA 13 on, the runtime's name has no suffix.
_RUNTIME_WHEEL = re.compile(r"nvidia-(?:cuda-runtime|cudnn(?=-))(?:-cu(\d+))?")
_LIBRARY_FILE = re.compile(rf"(?:^|/)lib({'|'.join(_LIBRARIES)})\.so[.\d]*$", re.IGNORECASE)


def providers_of(
    files: Mapping[str, Iterable[str]], framework: str, conda: Iterable[LockedFile]
) -> dict[str, list[str]]:
    """Map each CUDA library to the wheels and conda packages that provide it.

    `files` has the paths in each wheel. Only the framework's and NVIDIA's wheels count, since the
    copies in other wheels are private.
    """
    providers: dict[str, list[str]] = {library: [] for library in _LIBRARIES}
    for wheel, paths in files.items():
        if wheel == framework or wheel.startswith("nvidia-"):
            for library in {m[1].lower() for m in map(_LIBRARY_FILE.search, paths) if m}:
                providers[library].append(wheel)
    names = {package.name for package in conda}
    for library in _LIBRARIES:
        spellings = [f"lib{library}", f"cuda-{library}", library]
        if library in _IN_TOOLKIT:
            spellings.append("cudatoolkit")
        # From cuDNN 9.8 on, `cudnn` is only a metapackage for `libcudnn` and its headers.
        providers[library] += [name for name in spellings if name in names][:1]
    return {library: packages for library, packages in providers.items() if packages}


def second_providers(
    providers: Mapping[str, list[str]],
    wheels: Mapping[str, WheelContents],
    framework: str,
    where: str,
) -> Iterator[Finding]:
    """Report an error if more than one package provides the same library."""
    shared = {library: names for library, names in providers.items() if len(names) > 1}
    if not shared:
        return
    involved = {name for names in shared.values() for name in names}
    requirers = [
        name
        for name, contents in wheels.items()
        if name != framework and not name.startswith(("nvidia-", "cuda-"))
        if involved & _required_names(contents)
    ]
    lines = [f"lib{library}: {', '.join(names)}" for library, names in shared.items()]
    if requirers:
        lines.append(f"Possibly required by: {', '.join(requirers)}")
    library, names = next(iter(shared.items()))
    yield error(
        "two-providers",
        f"{' and '.join(names)} each provide lib{library}, "
        "so the import order would decide which one is loaded",
        "remove the package that adds the second copy; "
        "to change the version of cuDNN or NCCL, set cuda.cudnn or cuda.nccl",
        where,
        "\n".join(lines),
    )


def made_for_other_cuda(
    wheels: Mapping[str, WheelContents], cuda: str, where: str
) -> Iterator[Finding]:
    """Warn about wheels that name NVIDIA's wheels for another major version of CUDA.

    Extras count too: a package that does not require CUDA's wheels may still name them there.
    """
    for name, contents in wheels.items():
        matches = map(_RUNTIME_WHEEL.fullmatch, _required_names(contents))
        majors = {match[1] or "13" for match in matches if match}
        if (
            majors
            and cuda.split(".")[0] not in majors
            and not name.startswith(("nvidia-", "cuda-"))
        ):
            message = f"{name} seems to be built for CUDA {either(sorted(majors))}, not for {cuda}"
            yield warning("cuda-mismatch", message, f"pin a release of it for CUDA {cuda}", where)


def frameworks_for_other_cuda(
    checked: CheckedStack,
    wheels: Mapping[str, WheelContents],
    versions: Mapping[str, str],
    cuda: str,
    markers: Mapping[str, str],
) -> Iterator[Finding]:
    """Report a second framework that would use the image's CUDA, but is built for another major."""
    facts = checked.facts
    for framework in facts.cuda_frameworks:
        if framework.name == checked.stack.framework.name or framework.plugins:
            continue
        supplied = (row.distribution for row in facts.supplies if row.package == framework.name)
        names = {framework.name, *filter(None, supplied)}
        for name in sorted(names & wheels.keys()):
            found = built_for(versions[name], wheels[name], framework, markers)
            majors = {version.split(".")[0] for version in found.cuda or ()}
            if majors and cuda.split(".")[0] not in majors and not found.brings_libraries:
                own = either(found.cuda or ())
                message = f"{name} {versions[name]} is built for CUDA {own}, not for {cuda}"
                fix = f"name the URL of its build for this CUDA, or set cuda.version to {own}"
                yield error("cuda-mismatch", message, fix, checked.where_package(name))


def _required_names(contents: WheelContents) -> set[str]:
    names = re.findall(r"^Requires-Dist: *([\w.-]+)", contents.metadata, re.MULTILINE)
    return set(map(package_name, names))
