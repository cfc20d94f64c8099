"""Works out which GPUs an environment can run on, from the GPU code in its binaries."""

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

# The NVIDIA libraries that all training needs. Some of the others support only newer GPUs.
_CORE_LIBRARY = re.compile(r"lib(cublas|cudnn|nccl)(?:Lt|_\w+)?\.so")
_NVIDIA_LIBRARY = re.compile(r"lib(cu|nv|npp)")
_NOT_OWN_CODE = re.compile(r"nvidia|cusparselt|.*\.libs")
# Without this library, a single GPU still works.
_MULTI_GPU_LIBRARY = "libnccl"
# Code for a capability is ignored if another capability has over this many times as much.
_STRAY_RATIO = 10


@dataclass(frozen=True)
class GpuFile:
    """A binary that contains code for NVIDIA GPUs."""

    # Its absolute path, with symbolic links resolved.
    path: str
    # The compute capabilities that it has machine code (SASS) for, such as "8.6" or "9.0a".
    machine_code: tuple[str, ...]
    # The compute capabilities that it has PTX for. The driver compiles PTX at run time.
    ptx: tuple[str, ...]


@dataclass(frozen=True)
class SupportedGpus:
    """The GPUs of one compute capability that the audited environment can run on."""

    # The compute capability, such as "8.6".
    capability: str
    # "PTX" if the driver must first compile some of the code, and otherwise "machine code".
    route: Route
    # The names of the known GPUs that have this compute capability.
    cards: tuple[str, ...]


class GpuSupport:
    """The GPU code of an environment, grouped by the package or library that it belongs to."""

    def __init__(self, subject: Subject, simulation: Simulation) -> None:
        self._subject = subject
        loaded = {one.real for one in simulation.outcome.loaded.values()}
        members = {m.path: m for m in subject.python.libraries if m.node.kind == "file"}
        self.files = [*filter(None, map(self._read, sorted({*members, *loaded} - {""})))]
        # A GPU needs code in at least one file of each group. A package may have one file per GPU.
        self._groups: dict[str, list[GpuFile]] = {}
        kernels = {row.module: row.kernels for row in reversed(subject.facts.imports)}
        for file in self.files:
            member, filename = members.get(file.path), file.path.rpartition("/")[2]
            outside = "nvidia" if _NVIDIA_LIBRARY.match(filename) else filename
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
        """Drop the compute capabilities that the file has almost no code for.

        One statically linked kernel for a GPU, among hundreds for other GPUs, is not enough to run
        on it.
        """
        binary = self._subject.files.binary(file.path)
        most = max((*binary.machine_code.values(), *binary.ptx.values()))
        machine_code, ptx = (
            _in_order(code for code, count in counts.items() if count * _STRAY_RATIO >= most)
            for counts in (binary.machine_code, binary.ptx)
        )
        return GpuFile(file.path, machine_code, ptx)

    def supported(self) -> Iterator[SupportedGpus]:
        """Yield the known GPUs that every group except NCCL has code for, by capability."""
        if not self._groups:
            return
        by_capability: dict[str, list[Gpu]] = {}
        for gpu in known_gpus(self._subject.facts.cards):
            by_capability.setdefault(gpu.capability, []).append(gpu)
        for capability, gpus in sorted(by_capability.items(), key=lambda item: fields(item[0])):
            routes = {
                _route(gpus[0], group)
                for name, group in self._groups.items()
                if name != _MULTI_GPU_LIBRARY
            }
            if routes and None not in routes:
                route: Route = "PTX" if "PTX" in routes else "machine code"
                yield SupportedGpus(capability, route, tuple(gpu.name for gpu in gpus))

    def findings(self) -> Iterator[Finding]:
        """Report each required GPU that has no code, or only PTX."""
        for gpu in self._subject.gpus:
            routes = {name: _route(gpu, group) for name, group in self._groups.items()}
            if routes.pop(_MULTI_GPU_LIBRARY, "none is loaded") is None:
                message = f"NCCL has no code for the {gpu}, so only one such GPU can be used"
                detail = self._describe([_MULTI_GPU_LIBRARY])
                yield warning("no-gpu-code", message, "pin a newer NCCL with cuda.nccl", "", detail)
            absent = [name for name, route in routes.items() if route is None]
            fix = "use a build that has machine code for this GPU, or leave the GPU out"
            if not routes:
                message = f"no GPU code was found, so the {gpu} could not be checked"
                yield warning("no-gpu-code", message, "install a CUDA build of the framework")
            elif absent:
                message = f"there is no GPU code for the {gpu} in {some_of(absent)}"
                yield mismatch(
                    gpu.confirmed, "no-gpu-code", message, fix, "", self._describe(absent)
                )
            elif slow := [name for name, route in routes.items() if route == "PTX"]:
                message = f"{some_of(slow)} supports the {gpu} only through PTX"
                yield warning("gpu-through-ptx", message, fix, detail=self._describe(slow))

    def _describe(self, groups: list[str]) -> str:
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


def _route(gpu: Gpu, group: list[GpuFile]) -> Route | None:
    machine_code = [code for file in group for code in file.machine_code]
    return route_to(gpu, machine_code, [code for file in group for code in file.ptx])
