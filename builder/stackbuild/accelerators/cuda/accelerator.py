"""NVIDIA GPUs as an `Accelerator`."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from stackbuild.accelerators.cuda.choices import cuda_choices
from stackbuild.accelerators.cuda.config import cuda_config
from stackbuild.accelerators.cuda.image import DRIVER_HOME
from stackbuild.accelerators.cuda.probe import (
    device_nodes,
    driver_libraries,
    parse_report,
    probe_nvidia,
)
from stackbuild.accelerators.cuda.rules import suffixes_agree
from stackbuild.accelerators.cuda.selection import CudaSelection, UnsupportedFramework
from stackbuild.accelerators.interface import Accelerator, Selection, Toolkit
from stackbuild.facts.gpus import find_gpu, how_to_name
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Facts
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.host.devices import DeviceAccess, DeviceRequest, HostDevice, HostDevices, Volume
from stackbuild.host.engines import Engine
from stackbuild.host.probing import on_host
from stackbuild.platforms import AMD64, ARM64, Platform
from stackbuild.stack.accelerator_sections import Cuda
from stackbuild.stack.model import Stack


class CudaAccelerator(Accelerator):
    """Finds NVIDIA GPUs, and attaches them by --gpus, CDI, the NVIDIA runtime or device nodes."""

    name = "cuda"
    hardware = "an NVIDIA GPU"
    section = Cuda
    engine_runtime = "nvidia"

    def select(self, context: RuleContext) -> Selection:
        config = cuda_config(context.stack, context.facts)
        return CudaSelection(context, config) if config else UnsupportedFramework(context)

    def check_other_stack(self, context: RuleContext) -> Iterable[Finding]:
        return suffixes_agree(context, None)

    def probe(self) -> HostDevices:
        return probe_nvidia()

    def toolkits(self, stack: Stack, facts: Facts) -> Iterable[Toolkit]:
        return cuda_choices(stack, facts)

    def read_report(self, text: str) -> HostDevices:
        return parse_report(text)

    def name_of(self, device: HostDevice, facts: Facts) -> str:
        known = find_gpu(facts.cards, device.name.removesuffix("..."))
        if device.capability and not (known and known.capability == device.capability):
            return device.capability
        if not known and device.name.endswith("..."):
            message = f"nvidia-smi has cut off the GPU's name: {device.name}"
            raise BadInput(
                error("unknown-gpu", message, "add --gpu NAME; `nvidia-smi -L` shows it")
            )
        if not known:
            message = f"there is no compatibility data for the GPU {device.name}"
            raise BadInput(
                error("unknown-gpu", message, how_to_name(facts.cards, device.name), "--gpu")
            )
        return known.name

    def section_for(self, names: Sequence[str], driver: str | None) -> dict[str, object]:
        return {"gpus": list(names), **({"driver": driver} if driver else {})}

    def usual_platform(self, names: Sequence[str]) -> Platform:
        # These share a package or a board with an Arm CPU.
        return (
            ARM64
            if any(name.startswith(("GH", "GB", "DGX", "Jetson")) for name in names)
            else AMD64
        )

    def attach(
        self, request: DeviceRequest, engine: Engine | None, host: HostDevices | None
    ) -> DeviceAccess:
        method = _best_method(engine) if request.attach == "auto" else request.attach
        if method == "nodes" and host:
            return self._by_nodes(host, request.cards)
        if method == "nodes" or engine is None:
            raise self.cannot_attach(method, engine)
        chosen = ",".join(map(str, request.cards)) or "all"
        if method == "cdi":
            options = [f"--device=nvidia.com/gpu={gpu}" for gpu in chosen.split(",")]
            options.append("--security-opt=label=disable")
            # Otherwise the older hook, if it is installed too, would add all the GPUs.
            return DeviceAccess(options, {"NVIDIA_VISIBLE_DEVICES": "void"})
        if method == "runtime":
            option = f"--runtime={self.engine_runtime}"
        else:
            option = "--gpus=all" if chosen == "all" else f'--gpus="device={chosen}"'
        return DeviceAccess([option], {"NVIDIA_VISIBLE_DEVICES": chosen})

    def check_engine(self, engine: Engine, host: HostDevices) -> Iterator[Finding]:
        if host.cards and _best_method(engine) == "nodes":
            message = f"{engine.name} cannot give containers access to the GPUs"
            fix = "install the NVIDIA Container Toolkit; for Podman, also `nvidia-ctk cdi generate`"
            detail = "`stackbuild run` and `test` still work: they mount the driver themselves."
            yield warning("no-toolkit", message, fix, detail=detail)

    def kubernetes_resource(self, labels: Mapping[str, str]) -> str:
        return "nvidia.com/gpu"

    def _by_nodes(self, host: HostDevices, indexes: Sequence[int]) -> DeviceAccess:
        """Mount the device nodes and the driver's files, which needs no container toolkit."""
        libraries = driver_libraries()
        if "libcuda.so.1" not in libraries:
            raise self.no_device("the driver's libcuda.so.1 is not in this host's ld.so.cache")
        library_directory = f"{DRIVER_HOME}/lib64"
        mounts = [
            Volume(path, f"{library_directory}/{name}", True) for name, path in libraries.items()
        ]
        if tool := shutil.which("nvidia-smi"):
            mounts.append(Volume(Path(tool).resolve(), f"{DRIVER_HOME}/bin/nvidia-smi", True))
        nodes = [Volume(node, f"/{node.relative_to(on_host('/'))}") for node in device_nodes()]
        env = {"NVIDIA_VISIBLE_DEVICES": "void"}
        if indexes:
            # A GPU's index is neither its node's number nor its position in CUDA's own order.
            names = {gpu.index: gpu.uuid or str(gpu.index) for gpu in host.cards}
            env["CUDA_VISIBLE_DEVICES"] = ",".join(names[index] for index in indexes)
        return DeviceAccess(
            env=env, nodes=nodes, mounts=mounts, library_directory=library_directory
        )


def _best_method(engine: Engine | None) -> str:
    if engine and engine.has_gpus_option:
        return "gpus"
    if engine and engine.has_cdi:
        return "cdi"
    return "runtime" if engine and CudaAccelerator.engine_runtime in engine.runtimes else "nodes"
