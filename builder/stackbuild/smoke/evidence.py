"""Stores the result of each smoke test run as evidence, under the image's id."""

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


class ImageMismatch(BadInput):
    """A test result is valid, but belongs to a different image."""


class CheckRecord(BaseModel):
    """The stored result of one check: a `Check` without its log."""

    name: str
    status: Status
    # What the check observed, or why it failed or did not run.
    summary: str
    seconds: float


class Evidence(BaseModel):
    """The stored result of one complete run of an image's smoke tests.

    It contains no logs, because they may show a host's environment variables.
    """

    # The version of this record's format.
    format: Literal[1] = 1
    image_id: str
    # The hash of the build's inputs. None if stackbuild did not build the image.
    build_id: str | None
    platform: str
    # The kind of device that the tests ran on: `cpu`, `cuda` or `ascend`.
    device: str
    # The names of the GPUs or NPUs that the tests could use. Empty on the CPU.
    cards: tuple[str, ...]
    # The version of the GPU or NPU driver, if known.
    driver: str | None
    # What ran the tests: `sandbox`, `docker`, `podman` or `kubernetes`. It is `brought back` for a
    # report that was imported from a file.
    runtime: str
    # Whether stackbuild ran the tests under qemu, for another CPU architecture.
    emulated: bool
    # When the result was first stored, in UTC and ISO 8601 format.
    time: str
    # Whether there was at least one check, and every check passed.
    passed: bool
    checks: tuple[CheckRecord, ...]
    # The checks that the device cannot run. They count as neither passed nor failed.
    skipped: tuple[Skipped, ...]

    @property
    def run_id(self) -> str:
        """A hash that identifies the run.

        It leaves out `time`, so a report that is imported twice counts as one run.
        """
        return sha256_of_json(self.model_dump(mode="json", exclude={"time"}))[:16]


@dataclass(frozen=True)
class EvidenceList:
    """All known test results of one image."""

    image_id: str
    # One record for each run, oldest first.
    records: tuple[Evidence, ...]
    findings: tuple[Finding, ...]


def _directory(workspace: Workspace, image_id: str) -> Path:
    return workspace.cache.root / "evidence" / image_id.removeprefix("sha256:")


def keep(
    workspace: Workspace, image: Image, report: SmokeReport, *, emulated: bool = False
) -> SmokeReport:
    """Store `report` as evidence, and return it with the path of the stored file.

    Failed runs are stored too. A run of only some checks is returned unchanged, and not stored.
    """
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
    """Store `evidence` unless that run is already stored, and return the file's path."""
    path = _directory(workspace, evidence.image_id) / f"{evidence.run_id}.json"
    # Keep the first date, or importing an old pass again would hide a later failure.
    if not _read(path):
        write_atomically(path, (evidence.model_dump_json(indent=2) + "\n").encode())
    return path


def report_from_elsewhere(
    image: Image, printed: SmokeOutput, runtime: str, where: str
) -> SmokeReport:
    """Return the report of a run on another machine, after checking that it tested `image`.

    An image cannot contain its own id, so the report identifies it by its build id. Raises
    `ImageMismatch` if the build ids differ.
    """
    build_id = Labels.of(image).build_id
    if printed.format != 1:
        message = f"the report has format {printed.format}, but this release reads only format 1"
        raise BadInput(error("bad-evidence", message, "upgrade stackbuild", where))
    if not build_id or printed.build_id != build_id:
        message = f"the report is for build {printed.build_id!s:.12}, not {build_id!s:.12}"
        fix = "run the tests in this exact image; --platform selects one of a stack's images"
        raise ImageMismatch(error("bad-evidence", message, fix, where))
    return report_of(printed, image.id, f"linux/{image.architecture}", runtime)


def _read(path: Path) -> Evidence | None:
    try:
        return Evidence.model_validate(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, RecursionError):
        return None


def evidence_of(workspace: Workspace, image: Image) -> EvidenceList:
    """Return the image's test results in the cache, with a warning for each unreadable file."""
    records, findings = [], []
    for path in sorted(_directory(workspace, image.id).glob("*.json")):
        if record := _read(path):
            records.append(record)
        else:
            message = "this file is ignored, because it is corrupt or from a later release"
            fix = "run the tests again, or upgrade stackbuild"
            findings.append(warning("bad-evidence", message, fix, str(path)))
    own = (record for record in records if record.image_id == image.id)
    return EvidenceList(image.id, tuple(sorted(own, key=lambda one: one.time)), tuple(findings))
