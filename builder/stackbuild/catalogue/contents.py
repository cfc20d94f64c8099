"""Describes what an image contains and what hardware it runs on, for the catalogue."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.accelerators.ascend.config import find_cann
from stackbuild.accelerators.cuda.config import toolkit_of
from stackbuild.accelerators.registry import ACCELERATORS
from stackbuild.audit.gpu_support import SupportedGpus
from stackbuild.audit.targets import audit_layers, layers_in_cache
from stackbuild.facts.tables import Facts
from stackbuild.images.metadata import Labels, Records
from stackbuild.images.store import records_of
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.image import Image
from stackbuild.workspace import Workspace

# The lock's other groups are a base image's layers, and tools that only the build uses.
_GROUPS = {"pip": "pip", "conda": "conda", "debian": "apt", "cann": "CANN"}


@dataclass(frozen=True)
class Contents:
    """What an image contains, and what hardware it runs on."""

    # The kind of device that the image is for: `cpu`, `cuda` or `ascend`. None if an image that
    # stackbuild did not build does not show it.
    device: str | None
    # The main versions by their titles, such as "Python" and "CUDA". Empty if stackbuild did not
    # build the image.
    pins: dict[str, str]
    # The locked packages by group: "pip", "conda", "apt" and "CANN". Empty if stackbuild did not
    # build the image.
    packages: dict[str, list[LockedFile]]
    # The reason for each finding that the stack waives, by the finding's code.
    waivers: dict[str, str]
    labels: dict[str, str]
    # The NVIDIA GPUs that the image has code for, by compute capability.
    cards: tuple[SupportedGpus, ...]
    # The Ascend chip that the image is for.
    chip: str | None
    # Text that describes which driver the image needs, if known.
    driver: str | None


def contents_of(workspace: Workspace, image: Image, facts: Facts, where: str) -> Contents:
    """Read an image's contents from its labels and records, and audit its GPU code if needed."""
    labels = Labels.of(image)
    records = records_of(workspace, image, where)
    device = labels.device if labels.device in ACCELERATORS else None
    gpus: tuple[SupportedGpus, ...] = ()
    if device in ("cuda", None):
        layers = layers_in_cache(workspace, image)
        gpus = audit_layers(workspace, image.config, layers, facts).runs_on
        device = "cuda" if gpus else device
    pins = _pins(records, labels) if records else {}
    groups = records.own_lock.groups if records else {}
    chip = pins.get("Chip")
    return Contents(
        device=device,
        pins=pins,
        packages={
            title: sorted(groups[group], key=lambda file: file.name.lower())
            for group, title in _GROUPS.items()
            if groups.get(group)
        },
        waivers=dict(labels.waivers),
        labels={name: str(value) for name, value in image.labels.items()},
        cards=gpus,
        chip=next((known.title for known in facts.chips if known.name == chip), chip),
        driver=_driver(pins, facts),
    )


def _pins(records: Records, labels: Labels) -> dict[str, str]:
    lock, cuda = records.own_lock, records.own_lock.cuda
    pins = {"Framework": labels.framework, "Python": lock.python.version}
    if cuda:
        pins |= {"CUDA": cuda.version, "cuDNN": cuda.cudnn, "NCCL": cuda.nccl}
    pins["CANN"] = lock.cann_version
    pins["Chip"] = labels.accelerator.get("chip")
    if lock.base:
        pins |= {"Base": f"{lock.base.image} ({lock.base.system})", "Base digest": lock.base.digest}
    else:
        pins["Base"] = records.system
    return {name: value for name, value in pins.items() if value}


def _driver(pins: dict[str, str], facts: Facts) -> str | None:
    if toolkit := toolkit_of(facts, pins.get("CUDA")):
        text = f"{toolkit.driver} or later"
        if toolkit.floor != toolkit.driver:
            text += f"; older drivers from {toolkit.floor} work with limits, and cannot compile PTX"
        return text
    cann = find_cann(facts, pins["CANN"]) if "CANN" in pins else None
    return f"CANN {cann.name} was released with {cann.driver}" if cann and cann.driver else None
