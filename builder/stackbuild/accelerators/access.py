"""Gives a container its cards: by an engine's own means, or by device nodes and driver files."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stackbuild.accelerators.ascend import probe as ascend
from stackbuild.accelerators.cuda import probe as nvidia
from stackbuild.accelerators.cuda.image import DRIVER_HOME
from stackbuild.findings import BadInput, Unavailable, error
from stackbuild.host.engines import Engine
from stackbuild.host.probing import Accelerators, on_host
from stackbuild.runtime.interface import Grant, Volume

WAYS = ("auto", "gpus", "cdi", "runtime", "nodes")
DEVICES = ("cpu", "cuda", "ascend")

_ASCEND_NODES = ("/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
_ASCEND_FILES = (ascend.DRIVER, "/usr/local/dcmi", ascend.TOOLS[0], "/etc/ascend_install.info")
_ASCEND_EXTRAS = (ascend.TOOLS[1], "/etc/hccn.conf", "/usr/local/Ascend/add-ons")
_TITLES = {"cuda": "an NVIDIA card", "ascend": "an Ascend chip"}


@dataclass(frozen=True)
class Hardware:
    """What a container is to get. With no `cards`, it gets all."""

    device: str | None = None
    cards: Sequence[int] = ()
    attach: str = "auto"
    shm_size: str | None = None

    def __post_init__(self) -> None:
        for option, value, known in (
            ("--device", self.device, DEVICES),
            ("--attach", self.attach, WAYS),
        ):
            if value and value not in known:
                raise BadInput(
                    error(
                        "usage",
                        f"{value!r} is not known",
                        f"use one of: {', '.join(known)}",
                        option,
                    )
                )
        if self.shm_size and not re.fullmatch(r"[1-9]\d*[kmg]", self.shm_size):
            message = f"{self.shm_size!r} is not a size"
            raise BadInput(error("usage", message, "write one such as 16g", "--shm-size"))


def no_device(device: str, missing: str) -> Unavailable:
    """A pass on the CPU says nothing about an accelerator, so it never stands in unasked."""
    message = f"this needs {_TITLES[device]}, and {missing}"
    fix = (
        "use a host that has one; `stackbuild doctor` examines this one, "
        "and --device cpu does what a CPU can"
    )
    return Unavailable(error("no-device", message, fix))


def probe(device: str) -> Accelerators:
    return nvidia.probe_nvidia() if device == "cuda" else ascend.probe_ascend()


def require_cards(found: Accelerators, cards: Sequence[int]) -> None:
    if found.missing:
        raise no_device(found.device, found.missing)
    present = [card.index for card in found.cards]
    for index in (index for index in cards if index not in present):
        fix = f"choose among: {', '.join(map(str, present))}"
        raise Unavailable(error("no-device", f"this host has no card {index}", fix, "--cards"))


def grant_for(
    device: str, hardware: Hardware, engine: Engine | None, found: Accelerators | None
) -> Grant:
    """`engine` is None for the sandbox, and `found` for a host that cannot be looked at."""
    # Data loaders pass batches through shared memory, and Docker's default is 64 MiB.
    size = hardware.shm_size or ("2g" if device == "cpu" else "8g")
    if device == "cpu" and (hardware.cards or hardware.attach != "auto"):
        message = "--cards and --attach are for an accelerator, and this run is on the CPU"
        raise BadInput(error("usage", message, "leave them out, or name one with --device"))
    if device == "cpu":
        return Grant(shm_size=size)
    way = _choose_way(device, engine) if hardware.attach == "auto" else hardware.attach
    ways = WAYS if engine and device == "cuda" else ("runtime", "nodes") if engine else ("nodes",)
    if way not in ways or (way, device, found) == ("nodes", "cuda", None):
        name = engine.name if engine else "the sandbox"
        message = f"{name} cannot be given {_TITLES[device]} by {way} here"
        raise BadInput(error("usage", message, "leave it out", "--attach"))
    if device == "ascend":
        cards = [*hardware.cards] or ([card.index for card in found.cards] if found else [0])
        return _ascend(way, cards, size, is_here=found is not None)
    if found and way == "nodes":
        return _nvidia_nodes(found, hardware.cards, size)
    chosen = ",".join(map(str, hardware.cards)) or "all"
    if way == "cdi":
        options = [f"--device=nvidia.com/gpu={card}" for card in chosen.split(",")]
        options += ["--security-opt=label=disable"]
        # Or the older hook, where it is installed too, would add all the cards.
        return Grant(options, {"NVIDIA_VISIBLE_DEVICES": "void"}, shm_size=size)
    option = "--gpus=all" if chosen == "all" else f'--gpus="device={chosen}"'
    options = [option if way == "gpus" else "--runtime=nvidia"]
    return Grant(options, {"NVIDIA_VISIBLE_DEVICES": chosen}, shm_size=size)


def _choose_way(device: str, engine: Engine | None) -> str:
    if engine and device == "cuda" and (engine.has_gpus_option or engine.has_cdi):
        return "gpus" if engine.has_gpus_option else "cdi"
    has_runtime = engine and ("nvidia" if device == "cuda" else "ascend") in engine.runtimes
    return "runtime" if has_runtime else "nodes"


def _nvidia_nodes(found: Accelerators, cards: Sequence[int], size: str) -> Grant:
    libraries = nvidia.driver_libraries()
    if "libcuda.so.1" not in libraries:
        raise no_device("cuda", "the driver's libcuda.so.1 is not in this host's ld.so.cache")
    mounts = [Volume(path, f"{DRIVER_HOME}/lib64/{name}", True) for name, path in libraries.items()]
    if tool := shutil.which("nvidia-smi"):
        mounts.append(Volume(Path(tool).resolve(), f"{DRIVER_HOME}/bin/nvidia-smi", True))
    nodes = [Volume(node, f"/{node.relative_to(on_host('/'))}") for node in nvidia.device_nodes()]
    env = {"NVIDIA_VISIBLE_DEVICES": "void"}
    if cards:
        # A card's index is neither its node's number nor its place in CUDA's own order.
        names = {card.index: card.uuid or str(card.index) for card in found.cards}
        env["CUDA_VISIBLE_DEVICES"] = ",".join(names[index] for index in cards)
    return Grant((), env, nodes, mounts, f"{DRIVER_HOME}/lib64", size)


def _ascend(way: str, cards: Sequence[int], size: str, *, is_here: bool) -> Grant:
    def volumes(paths: Sequence[str], read_only: bool = True) -> list[Volume]:
        return [
            Volume(on_host(path) if is_here else Path(path), path, read_only)
            for path in paths
            if not is_here or on_host(path).exists()
        ]

    if way == "runtime":
        env = {"ASCEND_VISIBLE_DEVICES": ",".join(map(str, cards))}
        # The runtime mounts the driver's libraries, and not the file that has its version.
        return Grant(
            ["--runtime=ascend"], env, (), volumes([f"{ascend.DRIVER}/version.info"]), shm_size=size
        )
    nodes = volumes([*(f"/dev/davinci{card}" for card in cards), *_ASCEND_NODES], read_only=False)
    # The nodes belong to a group of the host's, which the image's user is not in.
    groups = {node.host.stat().st_gid for node in nodes} - {0} if is_here else set()
    options = [f"--group-add={group}" for group in sorted(groups)] if is_here else ["--user=root"]
    return Grant(
        options, {}, nodes, volumes(_ASCEND_FILES + _ASCEND_EXTRAS * is_here), shm_size=size
    )
