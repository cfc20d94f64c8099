"""The gate: whether the evidence allows an image to be published."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from stackbuild.images.metadata import device_of
from stackbuild.oci.image import Image
from stackbuild.smoke.evidence import Evidence


@dataclass(frozen=True)
class GateVerdict:
    is_open: bool
    reason: str
    # What is worth knowing although the gate is open.
    doubts: tuple[str, ...] = ()


def verdict_on(image: Image, records: Sequence[Evidence]) -> GateVerdict:
    """A pass on the image's own device opens it, unless a later run on such cards has failed."""
    device, platform = device_of(image), f"linux/{image.architecture}"
    own = [one for one in records if (one.image_id, one.platform) == (image.id, platform)]
    on_device = sorted((one for one in own if one.device == device), key=lambda one: one.time)
    if not on_device:
        others = " and ".join(sorted({one.device for one in own}))
        tested = f"was tested only on {others}, and is for {device}"
        return GateVerdict(False, tested if others else "has not been tested")
    latest = {(frozenset(one.cards), one.driver): one for one in on_device}.values()
    passes = [one for one in latest if _has_passed(one)]
    failures = [_failure(one) for one in latest if not _has_passed(one)]
    if not passes:
        return GateVerdict(False, failures[-1])
    emulated = ["passed only under emulation"] * all(one.emulated for one in passes)
    return GateVerdict(True, f"passed on {device}", (*failures, *emulated))


def _has_passed(record: Evidence) -> bool:
    return record.passed and {check.status for check in record.checks} == {"passed"}


def _failure(record: Evidence) -> str:
    checks = ", ".join(check.name for check in record.checks if check.status != "passed")
    hardware = ", ".join(dict.fromkeys(record.cards)) or record.device
    return f"failed its last test on {hardware}" + f" ({checks})" * bool(checks)
