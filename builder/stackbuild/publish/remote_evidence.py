"""Collects an image's test results from the cache, from files and from its registry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.findings import BadInput, Finding, note, warning
from stackbuild.oci.image import Image
from stackbuild.publish.gate import verdict_of_tests
from stackbuild.publish.record import PublishedRecord, candidate_audits, published_records
from stackbuild.publish.sbom_sources import take_sbom
from stackbuild.registry.remote_image import RemoteImage
from stackbuild.registry.repository import Repository
from stackbuild.smoke.attribution import ImageMismatch
from stackbuild.smoke.audit_record import AuditRecord
from stackbuild.smoke.evidence import EvidenceList, evidence_of
from stackbuild.smoke.evidence_files import Results, keep_results, read_results
from stackbuild.smoke.log_reader import DamagedReport
from stackbuild.workspace import Workspace


def remote_evidence(repository: Repository, remote: RemoteImage) -> EvidenceList:
    """Return the test results that are attached to the image, merged with those in the cache."""
    own = evidence_of(repository.workspace, remote.image)
    published, findings = published_records(repository, remote), list(own.findings)
    attached = [one for record in published for one in record.evidence]
    if not published:
        message = "no test results are attached to this image in its registry"
        fix = "if the registry is SWR, ask the image's publisher for the result files"
        findings.append(note("not-attached", message, fix))
    elif all(record.status != "tested" for record in published):
        message = f"this image was published with --untested: it {published[-1].reason}"
        fix = "run `stackbuild audit`, and `stackbuild test` on its device"
        findings.append(warning("untested", message, fix))
    elif not (verdict := verdict_of_tests(remote.image, attached)).is_open:
        message = f"this image was published as tested, but it {verdict.reason}"
        findings.append(warning("untested", message, "run `stackbuild test` on its device"))
    if {one.run_id for one in own.records} - {one.run_id for one in attached}:
        message = "some of these results are only in this cache"
        findings.append(note("not-attached", message, "`stackbuild promote --tag` publishes them"))
    # If a run is in both places, use the earlier date, so that an old pass does not look new.
    newest_first = sorted((*own.records, *attached), key=lambda one: one.time, reverse=True)
    runs = sorted({one.run_id: one for one in newest_first}.values(), key=lambda one: one.time)
    audit = own.audit or _attached_audit(repository, remote, published)
    return EvidenceList(own.image_id, tuple(runs), tuple(findings), audit)


def _attached_audit(
    repository: Repository, remote: RemoteImage, published: Sequence[PublishedRecord]
) -> AuditRecord | None:
    """Return an attached audit, or None if there is none, or if they contradict each other."""
    audits = [record.audit for record in published if record.audit]
    audits += candidate_audits(repository, remote)
    return audits[-1] if len({bool(audit.errors) for audit in audits}) == 1 else None


def take_evidence(
    workspace: Workspace, images: Sequence[Image], paths: Sequence[Path]
) -> list[Finding]:
    """Import the test results in `paths`, which may be files or directories, and return warnings.

    A result for another image is skipped and is not an error, because the gate decides whether to
    refuse. A damaged report, or a job that lacks a rank's report, raises `BadInput`. Other invalid
    files are skipped in a directory, but raise `BadInput` if named directly. An SBOM of one of
    the images is kept too.
    """
    findings: list[Finding] = []
    accepted: list[Results] = []
    for path in paths:
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            take_sbom(workspace, images, file)
            try:
                accepted.append(read_results(workspace, images, file))
            except ImageMismatch as mismatch:
                if not path.is_dir():
                    findings += [replace(one, severity="warning") for one in mismatch.findings]
            except BadInput as failure:
                if not path.is_dir() or isinstance(failure, DamagedReport):
                    raise
        if path.is_dir() and not any(path in one.path.parents for one in accepted):
            message = "no .json file in this directory is a test result for this image"
            fix = "pass the file itself instead of the directory"
            findings.append(warning("bad-evidence", message, fix, str(path)))
    # The gate reports the failed checks.
    return findings + [one for one in keep_results(workspace, accepted) if one.severity != "error"]
