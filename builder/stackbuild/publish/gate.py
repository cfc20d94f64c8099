"""Implements the gate, which decides whether an image's audit and tests allow publishing it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stackbuild.images.lineage import is_derived
from stackbuild.images.metadata import device_of
from stackbuild.oci.image import Image
from stackbuild.smoke.audit_record import AuditRecord
from stackbuild.smoke.evidence import Evidence

ProofStatus = Literal["passed", "failed", "not-checked"]
_IMPORTS = "imports"


@dataclass(frozen=True)
class GateVerdict:
    """Whether an image's audit and test results allow it to be published."""

    # True if the image may be published as tested.
    is_open: bool
    # Why, as a phrase about the image, such as "passed on cuda" or "has not been tested".
    reason: str
    # Warnings although the gate is open: a failure on other hardware, or only emulated passes.
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Proof:
    """What an image's audit and test results prove."""

    audit: ProofStatus
    # The result of the check `imports` on the image's own device. Older images lack that check.
    imports: ProofStatus
    # The modules that `imports` could not try in any run that passed it.
    imports_skipped: tuple[str, ...]
    # The kind of device that the image is built for, if it passed there. Otherwise None.
    device: str | None
    # The models of the GPUs or NPUs that it passed on.
    cards: tuple[str, ...]


def verdict_on(image: Image, records: Sequence[Evidence], audit: AuditRecord | None) -> GateVerdict:
    """Return whether the image may be published: its tests passed, and its audit has no error."""
    if audit and audit.errors:
        return GateVerdict(False, f"failed its audit ({', '.join(audit.errors)})")
    verdict = verdict_of_tests(image, records)
    return GateVerdict(False, "has not been audited") if verdict.is_open and not audit else verdict


def verdict_of_tests(image: Image, records: Sequence[Evidence]) -> GateVerdict:
    """Return whether the image passed on the kind of device that it is built for."""
    latest = _latest_runs(image, records)
    if not latest:
        return GateVerdict(False, _why_untested(image, records))
    passes = [one for one in latest if _has_passed(one)]
    failures = tuple(_failure(one) for one in latest if not _has_passed(one))
    if not passes:
        return GateVerdict(False, failures[-1])
    doubts = failures
    if all(one.emulated for one in passes):
        doubts += ("passed only under emulation",)
    return GateVerdict(True, f"passed on {device_of(image)}", doubts)


def proof_of(image: Image, records: Sequence[Evidence], audit: AuditRecord | None) -> Proof:
    """Summarize what the audit, and the runs that the gate counts, prove about the image."""
    latest = _latest_runs(image, records)
    passes = [one for one in latest if _has_passed(one)]
    imports = [
        (run, check.status)
        for run in passes or latest
        for check in run.checks
        if check.name == _IMPORTS and check.status != "not-run"
    ]
    skipped = [_skipped_modules(run) for run, status in imports if status == "passed"]
    return Proof(
        audit=_status([not audit.errors] if audit else []),
        imports=_status([status == "passed" for _, status in imports]),
        imports_skipped=tuple(sorted(set.intersection(*skipped))) if skipped else (),
        device=device_of(image) if passes else None,
        cards=tuple(sorted({card for one in passes for card in one.cards})),
    )


def _status(outcomes: Sequence[bool]) -> ProofStatus:
    if not outcomes:
        return "not-checked"
    return "passed" if all(outcomes) else "failed"


def _skipped_modules(run: Evidence) -> set[str]:
    names = (one.name.partition(":") for one in run.skipped)
    return {module for check, _, module in names if check == _IMPORTS and module}


def _own_runs(image: Image, records: Sequence[Evidence]) -> list[Evidence]:
    platform = f"linux/{image.architecture}"
    own = [one for one in records if (one.image_id, one.platform) == (image.id, platform)]
    # Earlier releases stored a report of the original image as evidence for a derived one.
    return [one for one in own if not one.is_by_build_id] if is_derived(image) else own


def _latest_runs(image: Image, records: Sequence[Evidence]) -> list[Evidence]:
    """Return the latest run on the image's device, for each combination of models and driver.

    A pass with volumes does not count, since it may depend on files that are not in the image. A
    run in the sandbox does not replace a failure in an engine, which is where the image is used.
    """
    device = device_of(image)
    on_device = (one for one in _own_runs(image, records) if one.device == device)
    counted = [one for one in on_device if not (one.volumes and _has_passed(one))]
    latest: dict[tuple[frozenset[str], str | None], Evidence] = {}
    for run in sorted(counted, key=lambda one: one.time):
        key = (frozenset(run.cards), run.driver)
        if not (key in latest and _failed_in_engine(latest[key]) and run.runtime == "sandbox"):
            latest[key] = run
    return list(latest.values())


def _failed_in_engine(record: Evidence) -> bool:
    return record.runtime in ("docker", "podman") and not _has_passed(record)


def _why_untested(image: Image, records: Sequence[Evidence]) -> str:
    device, own = device_of(image), _own_runs(image, records)
    if volumes := {path for one in own if one.device == device for path in one.volumes}:
        return f"passed only with volumes mounted ({', '.join(sorted(volumes))})"
    if others := " and ".join(sorted({one.device for one in own})):
        return f"was tested only on {others}, but is built for {device}"
    if is_derived(image):
        return "has not been tested since it was changed from the image that stackbuild built"
    return "has not been tested"


def _has_passed(record: Evidence) -> bool:
    return record.passed and {check.status for check in record.checks} == {"passed"}


def _failure(record: Evidence) -> str:
    checks = ", ".join(check.name for check in record.checks if check.status != "passed")
    hardware = ", ".join(dict.fromkeys(record.cards)) or record.device
    reason = f"failed its last test on {hardware}" + (f" ({checks})" if checks else "")
    if _failed_in_engine(record):
        reason += f", and must pass with --runtime {record.runtime}"
    return reason
