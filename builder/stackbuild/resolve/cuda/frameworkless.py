"""Resolves the wheels of a CUDA stack that has no framework, such as one for ONNX Runtime."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from stackbuild.accelerators.cuda.config import CudaConfig, cuda_needed_by
from stackbuild.accelerators.cuda.host_rules import HostRules
from stackbuild.check.checked import CheckedStack
from stackbuild.check.waivers import accepted
from stackbuild.findings import Fault, error, note
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.cuda.wheels import CudaWheels
from stackbuild.resolve.python.wheels import Adjustments, WheelResolver
from stackbuild.versions import shortened

_RUNTIME_WHEELS = ("nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime-cu11")


def resolve_without_framework(
    checked: CheckedStack, config: CudaConfig, wheels: WheelResolver, pins: Collection[LockedFile]
) -> CudaWheels:
    """Resolve the packages, and take the CUDA version from them if the stack names none."""
    bounds = tuple(f"{name}=={config.version}.*" for name in _RUNTIME_WHEELS if config.version)
    resolved = wheels.solve(pins, Adjustments(constraints=bounds))
    versions, platform, findings = resolved.versions, wheels.files.target.platform, []
    runtime = next(filter(None, map(versions.get, _RUNTIME_WHEELS)), None)
    version = config.version or (runtime and shortened(runtime, 2))
    if not (version := version or cuda_needed_by(versions, checked.facts)):
        message = "no framework and no package says which CUDA the stack needs"
        fix = 'set cuda.version, such as `cuda: "12.8"`'
        raise Fault(error("cuda-mismatch", message, fix, checked.where("cuda")))
    if config.version is None:
        hosts = HostRules(checked, replace(config, version=version), f"CUDA {version}")
        findings += [*hosts.gpus(platform), *hosts.driver()]
        message = f"CUDA {version} is used, since it fits the packages"
        findings.append(
            note("assumed", message, "to choose, set cuda.version", checked.where("cuda"))
        )
    return CudaWheels(
        config=config,
        target=wheels.files.target,
        resolved=resolved,
        version=version,
        brings_libraries=any(name.startswith("nvidia-cublas") for name in versions),
        built_with=_cudnn_needed_by(checked, versions),
        library_wheels={},
        findings=tuple(accepted(findings, checked.stack.waive)),
    )


def _cudnn_needed_by(checked: CheckedStack, versions: dict[str, str]) -> dict[str, str]:
    rows = (row for row in checked.facts.cudnn_users if row.package in versions)
    own = (row.cudnn for row in rows if row.is_about(row.package, versions[row.package]))
    return {"cudnn": cudnn} if (cudnn := next(own, None)) else {}
