"""`push`: uploads an image that has passed, or a candidate that is yet to be tested."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.arguments import as_paths, optional_path
from stackbuild.findings import BadInput, Fault, error, has_errors
from stackbuild.images.store import records_of
from stackbuild.lookup.image_ref import ImageRef, RegistryRef, parse_image_ref
from stackbuild.lookup.images import built_images, find_remote
from stackbuild.oci.image import FORMATS, Image, layer_titles
from stackbuild.progress import Progress
from stackbuild.publish.destination import Destination
from stackbuild.publish.ledger import Status
from stackbuild.publish.publisher import (
    PlatformImage,
    Published,
    Publisher,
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
    evidence: str | Path | Sequence[str | Path] = (),
    format: str | None = None,
    swr: bool = False,
    records: str | Path | None = None,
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
    ref = parse_image_ref(image)
    destination = Destination.of(target, swr=swr)
    with open_workspace(settings, progress) as workspace:
        images, findings = built_images(workspace, ref, platform)
        findings += take_evidence(workspace, images, as_paths(evidence))
        parts = [_part(workspace, one, ref, destination, format) for one in images]
        findings += destination.mismatches(images, profile_of(parts[0].records))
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
        publisher = Publisher(repository, destination, parts, status, optional_path(records))
        return publisher.finish(top, tags, cosign, sent, findings)


def _part(
    workspace: Workspace, image: Image, ref: ImageRef, destination: Destination, format: str | None
) -> PlatformImage:
    records = records_of(workspace, image, str(ref))
    image = replace(image, format=destination.format_for(profile_of(records), format))
    manifest = Manifest(image.manifest_json, FORMATS[image.format].manifest)
    evidence = evidence_of(workspace, image)
    if isinstance(ref, RegistryRef):
        evidence = remote_evidence(*find_remote(workspace, ref, image.architecture))
    return PlatformImage(image, manifest, records, evidence.records)


def _blobs(workspace: Workspace, part: PlatformImage) -> Iterator[Blob]:
    image, base = part.image, part.records.own_lock.base if part.records else None
    for pulled in base.layers if base else ():
        note_base_layer(workspace, pulled)
    yield Blob.of(image.config_json, "the config")
    for layer, title in zip(image.layers, layer_titles(image), strict=True):
        yield layer_blob(workspace, layer, title or "a layer")
