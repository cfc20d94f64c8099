"""Which cards an environment can run on, by the GPU code in its binaries."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from stackbuild.audit.simulation import Simulation
from stackbuild.audit.subject import Subject
from stackbuild.audit.window import BadBinary
from stackbuild.audit.wording import some_of
from stackbuild.facts.gpus import Gpu, Route, known_gpus, route_to
from stackbuild.facts.linking import matches
from stackbuild.facts.rows import mismatch
from stackbuild.findings import Finding, warning
from stackbuild.versions import fields

# Of NVIDIA's libraries, those that all training needs. Others serve only the newer cards.
_CORE_LIBRARY = re.compile(r"lib(cublas|cudnn|nccl)(?:Lt|_\w+)?\.so")
_NVIDIAS_LIBRARY = re.compile(r"lib(cu|nv|npp)")
_NOT_OWN_CODE = re.compile(r"nvidia|cusparselt|.*\.libs")
# Without it, each card still works on its own.
_BETWEEN_CARDS = "libnccl"
_STRAY_SHARE = 10


@dataclass(frozen=True)
class GpuFile:
    path: str
    machine_code: tuple[str, ...]
    ptx: tuple[str, ...]


@dataclass(frozen=True)
class SupportedGpus:
    capability: str
    route: Route
    cards: tuple[str, ...]


class GpuSupport:
    def __init__(self, subject: Subject, simulation: Simulation) -> None:
        self._subject = subject
        loaded = {one.real for one in simulation.outcome.loaded.values()}
        members = {m.path: m for m in subject.python.libraries if m.node.kind == "file"}
        self.files = [*filter(None, map(self._read, sorted({*members, *loaded} - {""})))]
        # A card needs code in some file of each group: a package may have a file for each card.
        self._groups: dict[str, list[GpuFile]] = {}
        kernels = {row.module: row.kernels for row in reversed(subject.facts.imports)}
        for file in self.files:
            member, filename = members.get(file.path), file.path.rpartition("/")[2]
            outside = "nvidia" if _NVIDIAS_LIBRARY.match(filename) else filename
            package = member.package if member else outside
            if core := _CORE_LIBRARY.match(filename):
                if file.path in loaded:
                    self._groups.setdefault(f"lib{core[1]}", []).append(file)
            elif member and package in kernels:
                if matches(member.relative, kernels[package]):
                    name = f"{package}'s {filename.partition('.so')[0]}"
                    self._groups.setdefault(name, []).append(self._without_strays(file))
            elif file.path in loaded and not _NOT_OWN_CODE.fullmatch(package):
                self._groups.setdefault(package, []).append(file)
        for name, group in self._groups.items():
            self._groups[name] = [file for file in group if file.path in loaded] or group

    def _without_strays(self, file: GpuFile) -> GpuFile:
        """One linked-in kernel for a card, among hundreds for others, does not make it run."""
        binary = self._subject.files.binary(file.path)
        most = max((*binary.machine_code.values(), *binary.ptx.values()))
        machine_code, ptx = (
            _in_order(code for code, count in counts.items() if count * _STRAY_SHARE >= most)
            for counts in (binary.machine_code, binary.ptx)
        )
        return GpuFile(file.path, machine_code, ptx)

    def supported(self) -> Iterator[SupportedGpus]:
        by_capability: dict[str, list[Gpu]] = {}
        for card in known_gpus(self._subject.facts.cards) if self._groups else ():
            by_capability.setdefault(card.capability, []).append(card)
        for capability, cards in sorted(by_capability.items(), key=lambda item: fields(item[0])):
            routes = {
                _route(cards[0], group)
                for name, group in self._groups.items()
                if name != _BETWEEN_CARDS
            }
            if routes and None not in routes:
                route: Route = "PTX" if "PTX" in routes else "machine code"
                yield SupportedGpus(capability, route, tuple(card.name for card in cards))

    def findings(self) -> Iterator[Finding]:
        for card in self._subject.cards:
            lacking = {name: _route(card, group) for name, group in self._groups.items()}
            if lacking.pop(_BETWEEN_CARDS, "none is loaded") is None:
                message = f"NCCL has no code for the {card}, so only one such card can be used"
                detail = self._listed([_BETWEEN_CARDS])
                yield warning("no-gpu-code", message, "pin a later one with cuda.nccl", "", detail)
            absent = [name for name, route in lacking.items() if route is None]
            fix = "use a build that has code for it, or leave the card out"
            if not lacking:
                message = f"no GPU code was found, so the {card} could not be checked"
                yield warning("no-gpu-code", message, "install a CUDA build of the framework")
            elif absent:
                message = f"there is no code for the {card} in {some_of(absent)}"
                yield mismatch(
                    card.confirmed, "no-gpu-code", message, fix, "", self._listed(absent)
                )
            elif slow := [name for name, route in lacking.items() if route == "PTX"]:
                message = f"{some_of(slow)} reaches the {card} only through PTX"
                yield warning("gpu-through-ptx", message, fix, detail=self._listed(slow))

    def _listed(self, groups: list[str]) -> str:
        return "\n".join(
            f"{file.path}: machine code for {', '.join(file.machine_code) or 'none'}; "
            f"PTX for {', '.join(file.ptx) or 'none'}"
            for name in groups
            for file in self._groups[name][:3]
        )

    def _read(self, real: str) -> GpuFile | None:
        with suppress(BadBinary):
            binary = self._subject.files.binary(real)
            if binary.machine_code or binary.ptx:
                return GpuFile(real, _in_order(binary.machine_code), _in_order(binary.ptx))
        return None


def _in_order(codes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(codes, key=lambda code: (fields(code), code)))


def _route(card: Gpu, group: list[GpuFile]) -> Route | None:
    machine_code = [code for file in group for code in file.machine_code]
    return route_to(card, machine_code, [code for file in group for code in file.ptx])
