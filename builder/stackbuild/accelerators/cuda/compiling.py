"""The environment variables for compiling a package's CUDA code on a machine with no GPU."""

from __future__ import annotations

from stackbuild.accelerators.cuda.config import CudaConfig, toolkit_of
from stackbuild.facts.tables import Facts
from stackbuild.platforms import Platform
from stackbuild.versions import fields

_COMMON_CAPABILITIES = ("7.5", "8.0", "8.6", "9.0", "10.0", "12.0")


def architectures(config: CudaConfig, facts: Facts, version: str, platform: Platform) -> list[str]:
    """Return the GPU architectures to compile for, in torch's notation: 8.0 or 9.0+PTX.

    They cover the stack's GPUs or, if it lists none, those that the framework supports.
    """
    newest = max(facts.cuda_toolkits, key=lambda toolkit: fields(toolkit.version))
    targets = (toolkit_of(facts, version) or newest).targets
    own = getattr(config.build, platform.arch, ()) or _COMMON_CAPABILITIES
    wanted = {gpu.capability for gpu in config.gpus.values()} or {*own} & {*targets}
    jetsons = {row.capability for row in facts.cards if row.is_jetson}
    chosen: dict[str, bool] = {}
    for capability in sorted(wanted, key=fields):
        usable = {*targets} - (jetsons - {capability})
        earlier = [target for target in usable if fields(target) <= fields(capability)]
        target = max(earlier, key=fields, default=capability)
        chosen[target] = fields(target)[0] != fields(capability)[0]
    return [f"{target}+PTX" if needs_ptx else target for target, needs_ptx in chosen.items()]


def families(architectures: list[str]) -> str:
    """Return the GPU generations of these architectures as one string, such as "80;90"."""
    return ";".join(dict.fromkeys(f"{fields(name)[0]}0" for name in architectures))


def compiler_env(architectures: list[str]) -> dict[str, str]:
    """Return the environment variables that make torch and CMake compile for `architectures`."""
    for_cmake = (
        name.replace(".", "").replace("+PTX", "") + ("" if "PTX" in name else "-real")
        for name in architectures
    )
    return {
        "TORCH_CUDA_ARCH_LIST": ";".join(architectures),
        "CUDAARCHS": ";".join(for_cmake),
        # Many packages skip their CUDA code when they find no GPU.
        "FORCE_CUDA": "1",
        # Otherwise nvcc writes the random names of its temporary files into the object files.
        "NVCC_APPEND_FLAGS": "--objdir-as-tempdir",
    }
