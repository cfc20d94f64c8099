"""Imports test results from files: a job's log, or evidence that another host stored."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from stackbuild.findings import BadInput, Finding, error
from stackbuild.images.metadata import Labels
from stackbuild.oci.image import Image
from stackbuild.smoke.evidence import (
    Evidence,
    ImageMismatch,
    keep,
    keep_record,
    report_from_elsewhere,
)
from stackbuild.smoke.report import SmokeOutput, SmokeReport, reports_in
from stackbuild.workspace import Workspace

_MAX_LOG_BYTES = 64 << 20


def bring_back(
    workspace: Workspace, images: Sequence[Image], paths: Sequence[Path]
) -> list[Finding]:
    """Import the test results in `paths`, and return the findings of the reports that failed.

    If any file is invalid, this raises `BadInput` and stores nothing.
    """
    results = [read_results(images, path) for path in paths]
    records = [record for stored, _ in results for record in stored]
    reports = [report for _, printed in results for report in printed]
    for record in records:
        keep_record(workspace, record)
    # Store failures last, so that one rank's pass cannot hide another rank's failure.
    for image, report in sorted(reports, key=lambda pair: not pair[1].passed):
        keep(workspace, image, report)
    return [finding for _, report in reports for finding in report.findings]


def read_results(
    images: Sequence[Image], path: Path
) -> tuple[list[Evidence], list[tuple[Image, SmokeReport]]]:
    """Return the evidence records and the reports in one file, without storing them.

    A file contains either stored evidence, or reports as `stackbuild-smoke` prints them.
    """
    text, reports = _read(path), []
    if (records := _records_in(text)) is not None:
        return _checked_records(images, records, path), []
    for printed in _complete_reports(text, path):
        named = (one for one in images if Labels.of(one).build_id == printed.build_id)
        image = next(named, images[0])
        reports.append((image, report_from_elsewhere(image, printed, "brought back", str(path))))
    return [], reports


def _records_in(text: str) -> list[Evidence] | None:
    """Parse an evidence file, a published record, or the JSON of `evidence`; else return None."""
    try:
        data = json.loads(text)
        return [Evidence.model_validate(item) for item in data.get("evidence", [data])]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None


def _checked_records(
    images: Sequence[Image], records: list[Evidence], path: Path
) -> list[Evidence]:
    own = {(image.id, f"linux/{image.architecture}") for image in images}
    for record in records:
        if (record.image_id, record.platform) not in own:
            message = f"the result is for another image: {record.image_id:.19} ({record.platform})"
            fix = "run the tests in this exact image"
            raise ImageMismatch(error("bad-evidence", message, fix, str(path)))
    return records


def _complete_reports(text: str, path: Path) -> list[SmokeOutput]:
    printed = list(reports_in(text))
    if not printed or not all(one.complete for one in printed):
        message = "the report covers only some checks" if printed else "the file has no report"
        fix = "run `stackbuild-smoke --output FILE` without --check, and import that file"
        raise BadInput(error("bad-evidence", message, fix, str(path)))
    for one in printed:
        if one.checks and all(check.status == "not-run" for check in one.checks):
            message = f"no check ran: {one.checks[0].summary}"
            fix = "run the tests where the image can use its GPU or NPU"
            raise BadInput(error("bad-evidence", message, fix, str(path)))
    return printed


def _read(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MAX_LOG_BYTES + 1)
    except OSError as cause:
        raise BadInput(
            error("unreadable", f"{path}: {cause.strerror}", "check the path")
        ) from cause
    if len(content) > _MAX_LOG_BYTES:
        raise BadInput(
            error("input-limit", f"{path} is larger than 64 MiB", "import only the report")
        )
    # PowerShell's > writes UTF-16.
    is_utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
