"""Evidence: what each run of an image's smoke tests showed, kept under the image's id."""

from __future__ import annotations

import datetime
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from stackbuild.fileio import sha256_of_json, write_atomically
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.images.metadata import Labels
from stackbuild.oci.image import Image
from stackbuild.smoke.report import Skipped, SmokeOutput, SmokeReport, Status, report_of
from stackbuild.workspace import Workspace


class OfAnotherImage(BadInput):
    """A test result is sound, and not of the image that it was brought for."""


class CheckRecord(BaseModel):
    name: str
    status: Status
    summary: str
    seconds: float


class Evidence(BaseModel):
    """It holds no logs, which may show a host's variables."""

    format: Literal[1] = 1
    image_id: str
    build_id: str | None
    platform: str
    device: str
    cards: tuple[str, ...]
    driver: str | None
    # sandbox, docker, podman, kubernetes, or "brought back".
    runtime: str
    emulated: bool
    time: str
    passed: bool
    checks: tuple[CheckRecord, ...]
    skipped: tuple[Skipped, ...]

    @property
    def run_id(self) -> str:
        """A report is dated when it arrives, so one that is brought back twice is one run."""
        return sha256_of_json(self.model_dump(mode="json", exclude={"time"}))[:16]


@dataclass(frozen=True)
class EvidenceList:
    image_id: str
    # Oldest first.
    records: tuple[Evidence, ...]
    findings: tuple[Finding, ...]


def _directory(workspace: Workspace, image_id: str) -> Path:
    return workspace.cache.root / "evidence" / image_id.removeprefix("sha256:")


def keep(
    workspace: Workspace, image: Image, report: SmokeReport, *, emulated: bool = False
) -> SmokeReport:
    """Failures are kept too. A run of only some checks is not."""
    if not report.complete:
        return report
    evidence = Evidence(
        image_id=image.id,
        build_id=Labels.of(image).build_id,
        platform=report.platform,
        device=report.device,
        cards=report.cards,
        driver=report.driver,
        runtime=report.runtime,
        emulated=emulated,
        time=datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        passed=report.passed,
        checks=tuple(
            CheckRecord.model_validate(check, from_attributes=True) for check in report.checks
        ),
        skipped=report.skipped,
    )
    return replace(report, evidence=str(keep_record(workspace, evidence)))


def keep_record(workspace: Workspace, evidence: Evidence) -> Path:
    path = _directory(workspace, evidence.image_id) / f"{evidence.run_id}.json"
    # An old pass that is added again must not come to stand after a later failure.
    if not _read(path):
        write_atomically(path, (evidence.model_dump_json(indent=2) + "\n").encode())
    return path


def report_from_elsewhere(
    image: Image, printed: SmokeOutput, runtime: str, where: str
) -> SmokeReport:
    """An image cannot hold its own id, so its report names it by its build id."""
    own = Labels.of(image).build_id
    if printed.format != 1:
        message = f"the report has format {printed.format}, and this release reads format 1"
        raise BadInput(error("bad-evidence", message, "upgrade stackbuild", where))
    if not own or printed.build_id != own:
        message = f"the report is of the build {printed.build_id!s:.12}, not of {own!s:.12}"
        fix = "test this very image; --platform chooses among a stack's images"
        raise OfAnotherImage(error("bad-evidence", message, fix, where))
    return report_of(printed, image.id, f"linux/{image.architecture}", runtime)


def _read(path: Path) -> Evidence | None:
    try:
        return Evidence.model_validate(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, RecursionError):
        return None


def evidence_of(workspace: Workspace, image: Image) -> EvidenceList:
    records, findings = [], []
    for path in sorted(_directory(workspace, image.id).glob("*.json")):
        if record := _read(path):
            records.append(record)
        else:
            message = "this file is damaged, or of a later release, and does not count"
            findings.append(warning("bad-evidence", message, "test again, or upgrade", str(path)))
    own = (record for record in records if record.image_id == image.id)
    return EvidenceList(image.id, tuple(sorted(own, key=lambda one: one.time)), tuple(findings))
