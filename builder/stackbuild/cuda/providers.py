"""Which package provides each of CUDA's libraries. There must be only one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from stackbuild.findings import Finding, error
from stackbuild.store.locked_file import LockedFile

_IN_TOOLKIT = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc", "cupti")
_LIBRARIES = (*_IN_TOOLKIT, "nvjitlink", "cudnn", "nccl")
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


def second_providers(providers: Mapping[str, list[str]], where: str) -> Iterator[Finding]:
    shared: dict[tuple[str, ...], list[str]] = {}
    for library, packages in providers.items():
        if len(packages) > 1:
            shared.setdefault(tuple(packages), []).append(f"lib{library}")
    for names, libraries in shared.items():
        yield error(
            "two-providers",
            f"{' and '.join(names)} each provide {', '.join(libraries)}",
            "remove the package that brings the second; cuda.cudnn and cuda.nccl replace a library",
            where,
            "Which copy a process loads would depend on the order of its imports.",
        )
