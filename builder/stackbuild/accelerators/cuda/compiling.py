"""The variables under which a package's CUDA code is compiled, on a machine with no card."""

from __future__ import annotations

from stackbuild.accelerators.cuda.config import CudaConfig, toolkit_of
from stackbuild.facts.tables import Facts
from stackbuild.platforms import Platform
from stackbuild.versions import fields

_COMMON_CARDS = ("7.5", "8.0", "8.6", "9.0", "10.0", "12.0")


def architectures(config: CudaConfig, facts: Facts, version: str, platform: Platform) -> list[str]:
    """For the stack's cards, or else the framework's. As torch spells them: 8.0, or 9.0+PTX."""
    newest = max(facts.cuda_toolkits, key=lambda toolkit: fields(toolkit.version))
    targets = (toolkit_of(facts, version) or newest).targets
    own = getattr(config.build, platform.arch, ()) or _COMMON_CARDS
    wanted = {card.capability for card in config.cards.values()} or {*own} & {*targets}
    jetsons = {row.capability for row in facts.cards if row.is_jetson}
    chosen: dict[str, bool] = {}
    for capability in sorted(wanted, key=fields):
        usable = {*targets} - (jetsons - {capability})
        earlier = [target for target in usable if fields(target) <= fields(capability)]
        target = max(earlier, key=fields, default=capability)
        chosen[target] = fields(target)[0] != fields(capability)[0]
    return [target + "+PTX" * needs_ptx for target, needs_ptx in chosen.items()]


def families(architectures: list[str]) -> str:
    return ";".join(dict.fromkeys(f"{fields(name)[0]}0" for name in architectures))


def compiler_env(architectures: list[str]) -> dict[str, str]:
    for_cmake = (
        name.replace(".", "").replace("+PTX", "") + "-real" * ("PTX" not in name)
        for name in architectures
    )
    return {
        "TORCH_CUDA_ARCH_LIST": ";".join(architectures),
        "CUDAARCHS": ";".join(for_cmake),
        # Many packages leave their CUDA code out when they see no card.
        "FORCE_CUDA": "1",
        # Or nvcc writes the random names of its temporary files into the objects.
        "NVCC_APPEND_FLAGS": "--objdir-as-tempdir",
    }
