"""Reads which CUDA a wheel was built for. This takes precedence over the compatibility data."""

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
    """What a wheel says about the CUDA and cuDNN that it was built for."""

    # CUDA versions: empty for a CPU build, several for MindSpore, None if the wheel does not say.
    cuda: tuple[str, ...] | None
    cudnn: str | None = None
    # Whether it requires or contains CUDA's libraries, and so needs no other provider.
    brings_libraries: bool = False


def built_for(
    version: str, contents: WheelContents, framework: CudaFramework, markers: Mapping[str, str]
) -> BuiltFor:
    """Work out a wheel's CUDA build from its files, its version and its requirements."""
    requirements = list(contents.requirements(markers))
    is_bundled = any(re.search(r"(^|/)libcudart[.-]", path) for path in contents.files)
    is_required = any(re.match("nvidia-|cuda-toolkit", package_name(r.name)) for r in requirements)
    cudnn = _assigned("cudnn", contents)
    return BuiltFor(
        _cuda_of(version, contents, framework, requirements),
        cudnn if cudnn and cudnn[0].isdigit() else None,
        is_bundled or is_required,
    )


def _assigned(name: str, contents: WheelContents) -> str | None:
    """Return the value assigned to `name` or `name_version` in the wheel's version modules."""
    assignment = rf"^{name}(?:_version)?\b[^=\n]*= *['\"]?([\w.+]+)"
    match = re.search(assignment, contents.version_modules, re.MULTILINE)
    return match[1] if match else None


def _cuda_of(
    version: str, contents: WheelContents, framework: CudaFramework, requirements: list[Requirement]
) -> tuple[str, ...] | None:
    if start := framework.plugins:
        return tuple(path.removeprefix(start) for path in contents.files if path.startswith(start))
    declared, full_version = (
        _assigned("cuda", contents) or "",
        _assigned("__version__", contents) or version,
    )
    if re.match(r"\d+\.\d", declared):
        return (shortened(declared, 2),)
    if tagged := tagged_cuda(full_version) or tagged_cuda(version):
        return (tagged,)
    if declared or re.search(r"\+(cpu|rocm|xpu)", f"{version} {full_version}"):
        return ()
    runtimes = (r for r in requirements if _RUNTIME.fullmatch(package_name(r.name)))
    pins = [bound.version for r in runtimes for bound in r.specifier if bound.operator == "=="]
    return (shortened(pins[0], 2),) if pins else None
