"""Reads from a wheel which CUDA it was built for. It outranks the tables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement

from stackbuild.facts.cuda import CudaFramework
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.stack.values import package_name
from stackbuild.versions import shortened, tagged_cuda

_RUNTIME = re.compile(r"nvidia-cuda-runtime(-cu\d+)?|cuda-toolkit")


@dataclass(frozen=True)
class BuiltFor:
    # Empty for a CPU build. MindSpore's has several. None if the wheel does not say.
    cuda: tuple[str, ...] | None
    cudnn: str | None = None
    # Whether it requires or holds CUDA's libraries, and so needs no other provider.
    brings_libraries: bool = False


def built_for(
    version: str, contents: WheelContents, framework: CudaFramework, markers: Mapping[str, str]
) -> BuiltFor:
    requirements = list(contents.requirements(markers))
    is_bundled = any(re.search(r"(^|/)libcudart[.-]", path) for path in contents.files)
    is_required = any(re.match("nvidia-|cuda-toolkit", package_name(r.name)) for r in requirements)
    cudnn = _noted("cudnn", contents)
    return BuiltFor(
        _cuda_of(version, contents, framework, requirements),
        cudnn if cudnn and cudnn[0].isdigit() else None,
        is_bundled or is_required,
    )


def _noted(name: str, contents: WheelContents) -> str | None:
    assignment = rf"^{name}(?:_version)?\b[^=\n]*= *['\"]?([\w.+]+)"
    match = re.search(assignment, contents.version_modules, re.MULTILINE)
    return match[1] if match else None


def _cuda_of(
    version: str, contents: WheelContents, framework: CudaFramework, requirements: list[Requirement]
) -> tuple[str, ...] | None:
    if start := framework.plugins:
        return tuple(path.removeprefix(start) for path in contents.files if path.startswith(start))
    noted, full_version = _noted("cuda", contents) or "", _noted("__version__", contents) or version
    if re.match(r"\d+\.\d", noted):
        return (shortened(noted, 2),)
    if tagged := tagged_cuda(full_version) or tagged_cuda(version):
        return (tagged,)
    if noted or re.search(r"\+(cpu|rocm|xpu)", f"{version} {full_version}"):
        return ()
    runtimes = (r for r in requirements if _RUNTIME.fullmatch(package_name(r.name)))
    pins = [bound.version for r in runtimes for bound in r.specifier if bound.operator == "=="]
    return (shortened(pins[0], 2),) if pins else None
