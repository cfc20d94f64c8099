"""CUDA as one stack uses it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from stackbuild.accelerators.cuda.compiling import architectures, compiler_env, families
from stackbuild.accelerators.cuda.config import CudaConfig, known_gpus_of
from stackbuild.accelerators.cuda.image import COMPILERS, cuda_env, cuda_files
from stackbuild.accelerators.cuda.rules import check_cuda
from stackbuild.accelerators.interface import (
    ImageParts,
    IncompleteLock,
    Requirements,
    Selection,
    SourceBuildSettings,
)
from stackbuild.facts.gpus import find_gpu
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding, error
from stackbuild.host.devices import HostDevice, HostDevices
from stackbuild.lockfile.model import PlatformLock, SourceBuild
from stackbuild.packages.prefix import Prefix
from stackbuild.platforms import Platform

# The codes of the findings that depend on the host's GPUs or driver.
_HOST_CODES = (
    *("bad-release", "driver-limited", "driver-mismatch", "gpu-mismatch", "gpu-through-ptx"),
    *("unknown-gpu", "unknown-pair"),
)
_RDMA_PACKAGES = ("ibverbs-providers", "ibverbs-utils", "libibverbs1", "libnuma1", "librdmacm1")


class UnsupportedFramework(Selection):
    """Selected when the stack's framework has no CUDA build at all."""

    def check(self) -> Iterator[Finding]:
        context = self.context
        message = f"{context.facts.title(context.stack.framework)} is not supported on CUDA"
        fix = "remove `cuda`, or add `cuda_frameworks` and `cuda_builds` in a file under `facts`"
        yield error("unsupported-device", message, fix, context.where("cuda"))


class CudaSelection(Selection):
    """The framework build and CUDA libraries that one stack uses."""

    def __init__(self, context: RuleContext, config: CudaConfig) -> None:
        super().__init__(context)
        self.config = config

    def check(self) -> Iterator[Finding]:
        return check_cuda(self.context, self.config)

    def check_host(self, host: HostDevices) -> Iterator[Finding]:
        """Run the rules of `check` again, with the host's GPUs and driver as the stack's."""
        gpus = tuple(dict.fromkeys(map(self._name_of, host.cards)))
        pins = self.config.pins.model_copy(update={"gpus": gpus, "driver": host.driver})
        config = replace(self.config, pins=pins, gpus=known_gpus_of(pins, self.context.facts))
        return (one for one in check_cuda(self.context, config) if one.code in _HOST_CODES)

    def _name_of(self, gpu: HostDevice) -> str:
        """Return the GPU's name, or its compute capability if the name is unknown or disagrees.

        The name is preferred because it shows whether this is a data-centre GPU.
        """
        known = find_gpu(self.context.facts.cards, gpu.name)
        if gpu.capability and not (known and known.capability == gpu.capability):
            return gpu.capability
        return gpu.name

    def versions(self) -> dict[str, str]:
        return {"cuda": self.config.version} if self.config.version else {}

    def requirements(self) -> Requirements:
        pins, version, add_on = self.config.pins, self.config.version, self.config.framework.add_on
        apt: list[str] = []
        if pins.devel:
            apt += COMPILERS
        if pins.rdma:
            apt += _RDMA_PACKAGES
        if pins.mpi:
            apt.append("openmpi-bin")
        if not (version and add_on):
            return Requirements(apt=tuple(apt))
        release = self.context.stack.framework.version
        return Requirements(
            pip=(f"{add_on.name_for(version)}[{add_on.extra}]=={release}",),
            constraints=tuple(f"{name}=={version}.*" for name in add_on.toolkit),
            apt=tuple(apt),
        )

    def lock_inputs(self) -> dict[str, object]:
        return {"cuda": {"version": "default", **self.config.pins.keys_set("gpus", "driver")}}

    def image_parts(self, lock: PlatformLock, platform: Platform, prefix: Prefix) -> ImageParts:
        if not (cuda := lock.cuda):
            raise IncompleteLock("the lock has no CUDA version")
        return ImageParts(
            env=cuda_env(cuda.version, mpi=self.config.pins.mpi),
            labels={"cudnn": cuda.cudnn or "", "nccl": cuda.nccl or "", "cuda": cuda.version},
            files=cuda_files(),
            has_cuda_links=True,
        )

    def source_build_settings(
        self, lock: PlatformLock, platform: Platform, source: SourceBuild
    ) -> SourceBuildSettings:
        assert lock.cuda
        env = cuda_env(lock.cuda.version, mpi=False)
        if "cuda" not in source.languages:
            return SourceBuildSettings(env)
        targets = architectures(self.config, self.context.facts, lock.cuda.version, platform)
        return SourceBuildSettings(env | compiler_env(targets), families(targets))
