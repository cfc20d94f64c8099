"""What an image holds and what it runs on, as a catalogue tells it."""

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

# The lock's other groups are a base image's layers, and tools that stay out of the image.
_GROUPS = {"pip": "pip", "conda": "conda", "debian": "apt", "cann": "CANN"}


@dataclass(frozen=True)
class Contents:
    # None where a foreign image does not show which.
    device: str | None
    # Both are empty for an image that stackbuild did not make.
    pins: dict[str, str]
    packages: dict[str, list[LockedFile]]
    waivers: dict[str, str]
    labels: dict[str, str]
    cards: tuple[SupportedGpus, ...]
    chip: str | None
    driver: str | None


def contents_of(workspace: Workspace, image: Image, facts: Facts, where: str) -> Contents:
    labels = Labels.of(image)
    records = records_of(workspace, image, where)
    device = labels.device if labels.device in ACCELERATORS else None
    cards: tuple[SupportedGpus, ...] = ()
    if device in ("cuda", None):
        layers = layers_in_cache(workspace, image)
        cards = audit_layers(workspace, image.config, layers, facts).runs_on
        device = "cuda" if cards else device
    pins = _pins(records, labels) if records else {}
    groups = records.own_lock.groups if records else {}
    return Contents(
        device,
        pins,
        {
            title: sorted(groups[group], key=lambda file: file.name.lower())
            for group, title in _GROUPS.items()
            if groups.get(group)
        },
        dict(labels.waivers),
        {name: str(value) for name, value in image.labels.items()},
        cards,
        next((c.title for c in facts.chips if c.name == pins.get("Chip")), pins.get("Chip")),
        _driver(pins, facts),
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
        limited = f"; from {toolkit.floor} it runs with limits, and compiles no PTX"
        return f"{toolkit.driver} or later" + limited * (toolkit.floor != toolkit.driver)
    cann = find_cann(facts, pins["CANN"]) if "CANN" in pins else None
    return f"CANN {cann.name} was released with {cann.driver}" if cann and cann.driver else None
