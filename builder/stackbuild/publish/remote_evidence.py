"""Collects an image's test results from the cache, from files and from its registry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.findings import BadInput, Finding, note, warning
from stackbuild.oci.image import Image
from stackbuild.publish.gate import verdict_on
from stackbuild.publish.record import published_records
from stackbuild.registry.remote_image import RemoteImage
from stackbuild.registry.repository import Repository
from stackbuild.smoke.evidence import EvidenceList, ImageMismatch, evidence_of
from stackbuild.smoke.evidence_files import bring_back, read_results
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
    elif not verdict_on(remote.image, attached).is_open:
        message = "this image was published with --untested"
        findings.append(warning("untested", message, "run `stackbuild test` on its device"))
    if {one.run_id for one in own.records} - {one.run_id for one in attached}:
        message = "some of these results are only in this cache"
        findings.append(note("not-attached", message, "`stackbuild promote --tag` publishes them"))
    # If a run is in both places, use the earlier date, so that an old pass does not look new.
    newest_first = sorted((*own.records, *attached), key=lambda one: one.time, reverse=True)
    runs = sorted({one.run_id: one for one in newest_first}.values(), key=lambda one: one.time)
    return EvidenceList(own.image_id, tuple(runs), tuple(findings))


def take_evidence(
    workspace: Workspace, images: Sequence[Image], paths: Sequence[Path]
) -> list[Finding]:
    """Import the test results in `paths`, which may be files or directories, and return warnings.

    A result for another image is skipped and is not an error, because the gate decides whether to
    refuse. Other invalid files are skipped in a directory, but raise `BadInput` if named directly.
    """
    findings, accepted = [], []
    for path in paths:
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            try:
                read_results(images, file)
                accepted.append(file)
            except BadInput as failure:
                if not path.is_dir() and not isinstance(failure, ImageMismatch):
                    raise
                if not path.is_dir():
                    findings += [replace(one, severity="warning") for one in failure.findings]
        if path.is_dir() and not any(path in file.parents for file in accepted):
            message = "no .json file in this directory is a test result for this image"
            fix = "pass the file itself instead of the directory"
            findings.append(warning("bad-evidence", message, fix, str(path)))
    bring_back(workspace, images, accepted)
    return findings
