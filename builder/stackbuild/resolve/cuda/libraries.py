"""Resolves CUDA's libraries from conda-forge, for a framework whose wheels lack them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from stackbuild.check.checked import CheckedStack
from stackbuild.facts.tables import Facts
from stackbuild.findings import Fault, Finding, error, note
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.cuda.conda_specs import cudnn_candidates, toolkit_specs
from stackbuild.resolve.cuda.wheels import CudaWheels
from stackbuild.versions import meets_pin, shortened


@dataclass(frozen=True)
class CondaLibraries:
    """The stack's conda packages together with CUDA's, and the specs that were added for those."""

    files: tuple[LockedFile, ...]
    specs: tuple[str, ...]
    findings: tuple[Finding, ...] = ()


def resolve_cuda_libraries(
    checked: CheckedStack,
    build: CudaWheels,
    solve: Callable[[Sequence[str]], tuple[LockedFile, ...]],
    cudnn_versions: Sequence[str],
    pins: Iterable[LockedFile],
) -> CondaLibraries:
    """Add the toolkit, NCCL and the first compatible cuDNN to the stack's conda packages.

    `solve` resolves the stack's own conda packages together with the specs that it is given.
    """
    specs = build.nvcc_specs if build.config.pins.devel else []
    if build.brings_libraries:
        return CondaLibraries(solve(specs), tuple(specs))
    specs += [*toolkit_specs(build.version), *_nccl_specs(checked.facts, build)]
    # Resolve without cuDNN first, so that an unrelated failure is not blamed on cuDNN.
    solve(specs)
    pin, own = build.config.pins.cudnn, build.built_with.get("cudnn")
    if pin:
        candidates = [version for version in reversed(cudnn_versions) if meets_pin(version, pin)]
    else:
        candidates = cudnn_candidates(own, cudnn_versions) if own else [*reversed(cudnn_versions)]
    locked = {file.version for file in pins if file.name == "cudnn"}
    for version in sorted(candidates, key=lambda version: version not in locked):
        with_cudnn, findings = (*specs, f"cudnn=={version}"), []
        if own and not pin and not meets_pin(version, shortened(own, 2)):
            message = f"conda-forge has no cuDNN {own}, so the nearest compatible version is used"
            findings.append(note("nearest-cudnn", f"{message}: {version}"))
        with suppress(Fault):
            return CondaLibraries(solve(with_cudnn), with_cudnn, tuple(findings))
    message = f"conda-forge has no cuDNN {pin or own} for CUDA {build.version}"
    others = [one for one in cudnn_candidates(own or "0", cudnn_versions) if one not in candidates]
    fix = f"set cuda.cudnn to one of: {', '.join(others)}" if others else "change cuda.version"
    raise Fault(error("unresolvable", message, fix, checked.where("cuda", "cudnn")))


def _nccl_specs(facts: Facts, build: CudaWheels) -> list[str]:
    config, pin = build.config, build.config.pins.nccl
    bundled = (config.build and config.build.nccl) or ""
    if config.framework.has_nccl and (not pin or meets_pin(bundled, pin)):
        return []
    if pin:
        return [f"nccl={pin}"]
    flawed = (flaw.avoid for flaw in facts.flaws if flaw.package == "nccl")
    bounds = [f">={build.built_with.get('nccl', '2')}", *(f"!={one}.*" for one in flawed if one)]
    return [f"nccl {','.join(bounds)}"]
