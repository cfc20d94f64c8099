"""`evidence`: gathers an image's test results from the cache, from files and from its registry."""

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
from stackbuild.smoke.evidence import EvidenceList, OfAnotherImage, evidence_of
from stackbuild.smoke.evidence_files import bring_back, read_results
from stackbuild.workspace import Workspace


def remote_evidence(repository: Repository, remote: RemoteImage) -> EvidenceList:
    """What is attached to the image, and what is kept here."""
    own = evidence_of(repository.workspace, remote.image)
    published, findings = published_records(repository, remote), list(own.findings)
    attached = [one for record in published for one in record.evidence]
    if not published:
        message = "no test results are attached to this image in its registry"
        findings.append(note("not-attached", message, "for SWR, its publisher has them as files"))
    elif not verdict_on(remote.image, attached).is_open:
        message = "this image was published with --untested"
        findings.append(warning("untested", message, "run `stackbuild test` on its device"))
    if {one.run_id for one in own.records} - {one.run_id for one in attached}:
        message = "some of these results are only in this cache"
        findings.append(note("not-attached", message, "`stackbuild promote --tag` publishes them"))
    # Of a run that is in both places, the earlier date counts: an old pass must not become new.
    newest_first = sorted((*own.records, *attached), key=lambda one: one.time, reverse=True)
    runs = sorted({one.run_id: one for one in newest_first}.values(), key=lambda one: one.time)
    return EvidenceList(own.image_id, tuple(runs), tuple(findings))


def take_evidence(
    workspace: Workspace, images: Sequence[Image], paths: Sequence[Path]
) -> list[Finding]:
    """For the gate, which is what refuses: a file of another image only does not count."""
    findings, fitting = [], []
    for path in paths:
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            try:
                read_results(images, file)
                fitting.append(file)
            except BadInput as failure:
                if not path.is_dir() and not isinstance(failure, OfAnotherImage):
                    raise
                if not path.is_dir():
                    findings += [replace(one, severity="warning") for one in failure.findings]
        if path.is_dir() and not any(path in file.parents for file in fitting):
            message, fix = "no .json file here is a result of this image", "name the file itself"
            findings.append(warning("bad-evidence", message, fix, str(path)))
    bring_back(workspace, images, fitting)
    return findings
