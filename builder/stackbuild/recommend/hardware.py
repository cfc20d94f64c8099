"""Describes the machine to recommend for: from options, a vendor tool's output, or this host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stackbuild.accelerators.registry import ACCELERATORS
from stackbuild.facts.tables import Facts
from stackbuild.findings import BadInput, Finding, Unavailable, error, note
from stackbuild.host.devices import HostDevice, HostDevices
from stackbuild.platforms import host_platform, named_platform


@dataclass(frozen=True)
class Hardware:
    """The machine that a recommendation is for."""

    # "cpu", "cuda" or "ascend".
    device: str
    # The models of its GPUs or NPUs.
    cards: tuple[str, ...]
    # The version of their driver, if it is known.
    driver: str | None
    # Such as "linux/amd64".
    platform: str

    def __str__(self) -> str:
        driver = f" with driver {self.driver}" if self.driver else ""
        return f"{' and '.join(self.cards) or 'the CPU'}{driver}, on {self.platform}"

    def stack_keys(self) -> dict[str, Any]:
        """Return the keys with which a stack file names this machine."""
        accelerator, keys = ACCELERATORS[self.device], {"platforms": [self.platform]}
        section = accelerator.section_for(self.cards, self.driver)
        return {**keys, self.device: section} if accelerator.has_devices else keys


def hardware_from(
    facts: Facts,
    *,
    gpus: Sequence[str],
    chip: str | None,
    driver: str | None,
    report: str | None,
    platform: str | None,
) -> tuple[Hardware, list[Finding]]:
    """Return the machine that the options describe. They take precedence over the `report`."""
    if gpus and chip:
        raise BadInput(error("usage", "a stack is for GPUs or for NPUs", "give --gpu or --chip"))
    names = [chip] if chip else list(gpus)
    cards = tuple(HostDevice(index, name.strip()) for index, name in enumerate(names))
    found = _in_report(report) if report is not None else None
    is_this_host = not (names or found)
    if names:
        device = "ascend" if chip else "cuda"
        found = HostDevices(
            device, cards, found.driver if found and found.device == device else None
        )
    found = found or _on_this_host()
    accelerator, findings = ACCELERATORS[found.device], []
    if driver and not accelerator.has_devices:
        message = "--driver does not say which hardware it is for, and this host has no GPU or NPU"
        raise BadInput(error("usage", message, "add --gpu or --chip", "--driver"))
    if not accelerator.has_devices:
        fix = "for another machine, give --gpu or --chip, and --driver"
        findings.append(
            note("assumed", "this host has no GPU or NPU, so these are for the CPU", fix)
        )
    elif not (driver := driver or found.driver):
        message = "no driver is given, so the newest is assumed"
        findings.append(note("assumed", message, "add --driver, as nvidia-smi or npu-smi shows it"))
    models = tuple(dict.fromkeys(accelerator.name_of(card, facts) for card in found.cards))
    if platform or is_this_host:
        chosen = named_platform(platform) if platform else host_platform()
    else:
        chosen = accelerator.usual_platform(models)
        if chosen != host_platform():
            message = f"the machine is assumed to be {chosen}, as most with this hardware are"
            findings.append(note("assumed", message, "add --platform if it is not"))
    return Hardware(found.device, models, driver, str(chosen)), findings


def _in_report(text: str) -> HostDevices:
    for accelerator in ACCELERATORS.values():
        found = accelerator.read_report(text)
        if found.cards or found.driver:
            return found
    message = "the text is not the output of `nvidia-smi` or `npu-smi info`"
    raise BadInput(
        error("usage", message, "paste all of it, or give --gpu or --chip, and --driver")
    )


def _on_this_host() -> HostDevices:
    probed = [one.probe() for one in ACCELERATORS.values() if one.has_devices]
    if found := next((one for one in probed if one.cards), None):
        return found
    if broken := next((one for one in probed if one.is_expected), None):
        message = f"this host seems to have {broken.device} devices, but {broken.missing}"
        fix = "repair the driver, or give --gpu or --chip, and --driver"
        raise Unavailable(error("no-device", message, fix))
    return HostDevices("cpu")
