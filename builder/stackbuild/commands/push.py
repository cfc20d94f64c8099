"""`push`: uploads an image that has passed, or a candidate that is yet to be tested."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.findings import BadInput, Fault, error, has_errors
from stackbuild.images.metadata import records_of
from stackbuild.lookup.images import built_images, find_remote, is_remote
from stackbuild.oci.image import FORMATS, Image, layer_titles
from stackbuild.progress import Progress
from stackbuild.publish.destination import Destination
from stackbuild.publish.ledger import Status
from stackbuild.publish.publisher import (
    Part,
    Published,
    Release,
    pass_gate,
    profile_of,
    short_digest,
    top_manifest,
)
from stackbuild.publish.remote_evidence import remote_evidence, take_evidence
from stackbuild.publish.signing import Cosign, Signing
from stackbuild.publish.uploading import CANDIDATE, checked_target, layer_blob, note_base_layer
from stackbuild.registry.repository import Manifest, Repository
from stackbuild.registry.session import Access
from stackbuild.registry.upload import Blob, upload_blobs
from stackbuild.settings import Settings
from stackbuild.smoke.evidence import evidence_of
from stackbuild.workspace import Workspace, open_workspace


def push_image(
    image: str | Path,
    reference: str,
    *,
    platform: str | None = None,
    candidate: bool = False,
    untested: bool = False,
    by_digest: bool = False,
    evidence: Sequence[Path] = (),
    format: str | None = None,
    swr: bool = False,
    records: Path | None = None,
    signing: Signing | None = None,
    access: Access | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Published:
    """Raises `Fault` if the gate is closed. The tag is set last: a failure leaves it as it was."""
    target = checked_target(reference, candidate=candidate, by_digest=by_digest)
    if candidate and (untested or by_digest or signing):
        message = "--candidate excludes --untested, --by-digest and --sign"
        raise BadInput(error("usage", message, "a candidate is judged and signed by `promote`"))
    destination = Destination.of(target, swr=swr)
    with open_workspace(settings, progress) as workspace:
        images, findings = built_images(workspace, image, platform)
        findings += take_evidence(workspace, images, evidence)
        parts = [_part(workspace, one, str(image), destination, format) for one in images]
        findings += destination.misfits(images, profile_of(parts[0].records))
        if has_errors(findings):
            raise Fault(*findings)
        status: Status = "candidate"
        if not candidate:
            fix = f"run `stackbuild test {shlex.quote(str(image))}` on that platform and device; "
            fix += "where only a registry leads to it, use --candidate; --untested overrides"
            status, findings = pass_gate(
                parts, str(image), fix, untested=untested, earlier=findings
            )
        cosign = Cosign(signing) if signing else None
        repository = Repository(workspace, target, access, to_push=True)
        sent = upload_blobs(repository, (blob for one in parts for blob in _blobs(workspace, one)))
        for part in parts if len(parts) > 1 else ():
            repository.put_manifest(part.manifest)
        top, tag = top_manifest(parts), target.tag or "latest"
        tags = [] if by_digest else [tag + (CANDIDATE + short_digest(top)) * candidate]
        release = Release(repository, destination, parts, status, records)
        return release.finish(top, tags, cosign, sent, findings)


def _part(
    workspace: Workspace, image: Image, name: str, destination: Destination, format: str | None
) -> Part:
    records = records_of(workspace, image, name)
    image = replace(image, format=destination.format_for(profile_of(records), format))
    manifest = Manifest(image.manifest_json, FORMATS[image.format].manifest)
    evidence = evidence_of(workspace, image)
    if is_remote(name):
        evidence = remote_evidence(*find_remote(workspace, name, image.architecture))
    return Part(image, manifest, records, evidence.records)


def _blobs(workspace: Workspace, part: Part) -> Iterator[Blob]:
    image, base = part.image, part.records.own_lock.base if part.records else None
    for pulled in base.layers if base else ():
        note_base_layer(workspace, pulled)
    yield Blob.of(image.config_json, "the config")
    for layer, title in zip(image.layers, layer_titles(image), strict=True):
        yield layer_blob(workspace, layer, title or "a layer")
