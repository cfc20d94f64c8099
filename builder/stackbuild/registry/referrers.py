"""Attaches documents to an image and reads them, by the OCI referrers API or its fallback tag."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin

from stackbuild.fileio import canonical_json
from stackbuild.oci.image import FORMATS, descriptor
from stackbuild.registry.repository import Manifest, Repository
from stackbuild.registry.upload import Blob, upload_blobs

_OCI = FORMATS["oci"]
_EMPTY = b"{}"
_MAX_PAGES = 20


@dataclass(frozen=True)
class Attachment:
    """A document to attach to an image, such as an SBOM."""

    media_type: str
    filename: str
    content: bytes
    annotations: Mapping[str, str] = field(default_factory=dict)


def _fallback_tag(digest: str) -> str:
    return digest.replace(":", "-")


def attach(repository: Repository, subject: Manifest, attachments: Sequence[Attachment]) -> None:
    """Upload `attachments` as artifacts that refer to `subject`.

    If the registry has no referrers API, list them in an index under the fallback tag.
    """
    contents = (Blob.of(one.content, one.filename) for one in attachments)
    upload_blobs(repository, [Blob.of(_EMPTY, "an empty config"), *contents])
    unlisted = []
    for one in attachments:
        title = {"annotations": {"org.opencontainers.image.title": one.filename}}
        about: dict[str, object] = {"artifactType": one.media_type}
        about |= {"annotations": one.annotations} if one.annotations else {}
        document = {
            "schemaVersion": 2,
            "mediaType": _OCI.manifest,
            "config": descriptor("application/vnd.oci.empty.v1+json", _EMPTY),
            "layers": [descriptor(one.media_type, one.content) | title],
            "subject": subject.descriptor,
        }
        manifest = Manifest(canonical_json(document | about), _OCI.manifest)
        if "OCI-Subject" not in repository.put_manifest(manifest):
            unlisted.append(manifest.descriptor | about)
    listed = _listed_under_tag(repository, subject.digest) if unlisted else []
    if new := [entry for entry in unlisted if entry not in listed]:
        index = {"schemaVersion": 2, "mediaType": _OCI.index, "manifests": [*listed, *new]}
        tag = _fallback_tag(subject.digest)
        repository.put_manifest(Manifest(canonical_json(index), _OCI.index), tag)


def attached(repository: Repository, digest: str, media_type: str) -> Iterator[bytes]:
    """Yield the documents of one media type that are attached to the manifest `digest`."""
    for entry in _referrers(repository, digest):
        if entry.get("artifactType") == media_type:
            manifest = repository.find_manifest(repository.checked_digest(entry.get("digest")))
            if manifest is None:
                continue
            for layer in _entries(manifest.content, "layers"):
                yield repository.small_blob(repository.checked_digest(layer.get("digest")))


def _referrers(repository: Repository, digest: str) -> list[dict[str, Any]]:
    session, found = repository.session, []
    url = session.url(f"referrers/{digest}")
    for _ in range(_MAX_PAGES):
        answer = session.call("GET", url, (200, 400, 403, 404, 405, 406, 501))
        if answer.status != 200:
            return _listed_under_tag(repository, digest)
        found += _entries(answer.content, "manifests")
        if "next" not in answer.response.links:
            break
        url = urljoin(url, answer.response.links["next"]["url"])
    return found


def _listed_under_tag(repository: Repository, digest: str) -> list[dict[str, Any]]:
    index = repository.find_manifest(_fallback_tag(digest))
    return _entries(index.content, "manifests") if index else []


def _entries(document: bytes, key: str) -> list[dict[str, Any]]:
    try:
        return [entry for entry in json.loads(document)[key] if isinstance(entry, dict)]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
