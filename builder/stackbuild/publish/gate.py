"""Implements the gate, which decides whether an image's test results allow publishing it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from stackbuild.images.metadata import device_of
from stackbuild.oci.image import Image
from stackbuild.smoke.evidence import Evidence


@dataclass(frozen=True)
class GateVerdict:
    """Whether an image's test results allow it to be published."""

    # True if the image may be published as tested.
    is_open: bool
    # Why, as a phrase about the image, such as "passed on cuda" or "has not been tested".
    reason: str
    # Warnings although the gate is open: a failure on other hardware, or only emulated passes.
    doubts: tuple[str, ...] = ()


def verdict_on(image: Image, records: Sequence[Evidence]) -> GateVerdict:
    """Return whether `records` allow `image` to be published.

    The gate opens if the image passed on the kind of device that it is built for. Only the latest
    run on each combination of device models and driver counts.
    """
    device, platform = device_of(image), f"linux/{image.architecture}"
    own = [one for one in records if (one.image_id, one.platform) == (image.id, platform)]
    on_device = sorted((one for one in own if one.device == device), key=lambda one: one.time)
    if not on_device:
        others = " and ".join(sorted({one.device for one in own}))
        tested = f"was tested only on {others}, but is built for {device}"
        return GateVerdict(False, tested if others else "has not been tested")
    latest = {(frozenset(one.cards), one.driver): one for one in on_device}.values()
    passes = [one for one in latest if _has_passed(one)]
    failures = tuple(_failure(one) for one in latest if not _has_passed(one))
    if not passes:
        return GateVerdict(False, failures[-1])
    doubts = failures
    if all(one.emulated for one in passes):
        doubts += ("passed only under emulation",)
    return GateVerdict(True, f"passed on {device}", doubts)


def _has_passed(record: Evidence) -> bool:
    return record.passed and {check.status for check in record.checks} == {"passed"}


def _failure(record: Evidence) -> str:
    checks = ", ".join(check.name for check in record.checks if check.status != "passed")
    hardware = ", ".join(dict.fromkeys(record.cards)) or record.device
    return f"failed its last test on {hardware}" + (f" ({checks})" if checks else "")
