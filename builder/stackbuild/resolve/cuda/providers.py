"""Which package provides each of CUDA's libraries. There must be only one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from stackbuild.facts.rows import either
from stackbuild.findings import Finding, error, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.stack.values import package_name

_IN_TOOLKIT = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc", "cupti")
_LIBRARIES = (*_IN_TOOLKIT, "nvjitlink", "cudnn", "nccl")
# From CUDA 13 on, the runtime's name has no suffix.
_RUNTIME_WHEEL = re.compile(r"nvidia-(?:cuda-runtime|cudnn(?=-))(?:-cu(\d+))?")
_LIBRARY_FILE = re.compile(rf"(?:^|/)lib({'|'.join(_LIBRARIES)})\.so[.\d]*$", re.IGNORECASE)


def providers_of(
    files: Mapping[str, Iterable[str]], framework: str, conda: Iterable[LockedFile]
) -> dict[str, list[str]]:
    """`files` has the paths in each wheel. Other wheels' private copies don't count."""
    providers: dict[str, list[str]] = {library: [] for library in _LIBRARIES}
    for wheel, paths in files.items():
        if wheel == framework or wheel.startswith("nvidia-"):
            for library in {m[1].lower() for m in map(_LIBRARY_FILE.search, paths) if m}:
                providers[library].append(wheel)
    names = {package.name for package in conda}
    for library in _LIBRARIES:
        spellings = [f"lib{library}", f"cuda-{library}", library]
        spellings += ["cudatoolkit"] * (library in _IN_TOOLKIT)
        # From cuDNN 9.8 on, `cudnn` is only a name for `libcudnn` and its headers.
        providers[library] += [name for name in spellings if name in names][:1]
    return {library: packages for library, packages in providers.items() if packages}


def second_providers(
    providers: Mapping[str, list[str]],
    wheels: Mapping[str, WheelContents],
    framework: str,
    where: str,
) -> Iterator[Finding]:
    shared = {library: names for library, names in providers.items() if len(names) > 1}
    if not shared:
        return
    involved = {name for names in shared.values() for name in names}
    askers = [
        name
        for name, contents in wheels.items()
        if name != framework and not name.startswith(("nvidia-", "cuda-"))
        if involved & _required_names(contents)
    ]
    lines = [f"lib{library}: {', '.join(names)}" for library, names in shared.items()]
    lines += [f"These can require them: {', '.join(askers)}"] * bool(askers)
    library, names = next(iter(shared.items()))
    yield error(
        "two-providers",
        f"{' and '.join(names)} each provide lib{library}, so the order of imports would decide",
        "remove the package that brings the second; cuda.cudnn and cuda.nccl replace a library",
        where,
        "\n".join(lines),
    )


def made_for_other_cuda(
    wheels: Mapping[str, WheelContents], cuda: str, where: str
) -> Iterator[Finding]:
    """A package that does not require CUDA's wheels may still name them, in an extra."""
    for name, contents in wheels.items():
        matches = map(_RUNTIME_WHEEL.fullmatch, _required_names(contents))
        majors = {match[1] or "13" for match in matches if match}
        if (
            majors
            and cuda.split(".")[0] not in majors
            and not name.startswith(("nvidia-", "cuda-"))
        ):
            message = f"{name} seems to be made for CUDA {either(sorted(majors))}, not for {cuda}"
            yield warning("cuda-mismatch", message, f"pin a release of it for CUDA {cuda}", where)


def _required_names(contents: WheelContents) -> set[str]:
    return set(
        map(
            package_name, re.findall(r"^Requires-Dist: *([\w.-]+)", contents.metadata, re.MULTILINE)
        )
    )
