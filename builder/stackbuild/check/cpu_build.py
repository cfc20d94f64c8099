"""Decides whether a stack needs its framework's CPU build, and judges a lock that lacks it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from packaging.version import Version

from stackbuild.check.checked import CheckedStack
from stackbuild.facts.cuda import CudaFramework
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import Lock
from stackbuild.platforms import AMD64
from stackbuild.versions import tagged_cuda

_VENDOR_WITH_CPU_INDEX = "pytorch"


def with_cpu_index(facts: Facts, name: str) -> CudaFramework | None:
    """Return the framework's row, if its CPU builds are on its vendor's index."""
    row = next((row for row in facts.cuda_frameworks if row.name == name), None)
    return row if row and row.vendor == _VENDOR_WITH_CPU_INDEX else None


def needs_cpu_build(checked: CheckedStack) -> bool:
    """Return whether the stack asks for +cpu, or is for a device that needs the CPU build."""
    stack, declared = checked.stack, checked.file.stack.framework
    name = declared.name if stack.framework.is_none else stack.framework.name
    if stack.device == "cuda" or not with_cpu_index(checked.facts, name):
        return False
    return declared.is_cpu_build or checked.file.pins_cpu_build or stack.device == "ascend"


def is_cuda_by_default(checked: RuleContext, platform: str) -> bool:
    """Return whether the default index is known to have a CUDA build of the framework's release."""
    framework = checked.stack.framework
    # On amd64 this is so for every release, even those without compatibility data.
    return platform == str(AMD64) or any(
        platform in row.default_on and row.is_about(framework.name, framework.version)
        for row in checked.facts.cuda_builds
    )


def unwanted_cuda_builds(checked: CheckedStack, lock: Lock) -> Iterator[Finding]:
    """Warn if the lock has a CUDA build of the framework although the stack needs the CPU build.

    The stack may name that wheel itself, or the lock may be from stackbuild 0.3.0.
    """
    if checked.stack.framework.is_none or not needs_cpu_build(checked):
        return
    name = checked.stack.framework.name
    for platform, part in lock.platforms.items():
        wheel = next((one for one in part.wheels if one.name == name), None)
        has_nvidia = any(one.name.startswith("nvidia-") for one in part.wheels)
        if not wheel or not _is_cuda_build(checked, wheel, platform, has_nvidia=has_nvidia):
            continue
        is_ascend = checked.stack.device == "ascend"
        message = f"the lock has a CUDA build of {name} for {platform}, but "
        message += "torch_npu needs" if is_ascend else "the stack asks for"
        if wheel.source == "pypi":
            command = f"stackbuild lock {shlex.quote(str(checked.file.path))} --update {name}"
            fix, where = f"run `{command}`", checked.where("framework")
        else:
            fix, where = f"remove {wheel.filename} from packages.pip", checked.where_package(name)
        yield warning("torch-cuda-build", f"{message} the CPU build", fix, where)


def _is_cuda_build(
    checked: CheckedStack, wheel: LockedFile, platform: str, *, has_nvidia: bool
) -> bool:
    if Version(wheel.version).local:
        return bool(tagged_cuda(wheel.version))
    # A wheel that the user built has no suffix either, but it requires none of NVIDIA's.
    return is_cuda_by_default(checked, platform) and (wheel.source == "pypi" or has_nvidia)
