"""Writes one tar that is both an OCI layout and an archive for `docker load`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from stackbuild.fileio import canonical_json, file_chunks
from stackbuild.oci.entries import Entry, Kind, directory_entry, file_entry
from stackbuild.oci.image import FORMATS, OCI_INDEX, Image, descriptor
from stackbuild.oci.layer import tar_chunks
from stackbuild.oci.limits import BadArchive
from stackbuild.oci.reference import BadReference, parse_reference


def archive_chunks(
    images: Mapping[str, Image], blob_path: Callable[[str], Path]
) -> Iterator[bytes]:
    """Yield an archive of `images`, which are keyed by `name:tag`.

    Each layer's hash is checked as it is streamed. A damaged layer is deleted, and raises
    `BadArchive`.
    """
    return tar_chunks(_entries(images, blob_path))


def _entries(images: Mapping[str, Image], blob_path: Callable[[str], Path]) -> Iterator[Entry]:
    index = {
        "schemaVersion": 2,
        "mediaType": OCI_INDEX,
        "manifests": [_index_entry(tag, image, len(images)) for tag, image in images.items()],
    }
    docker_manifest = [
        {
            "Config": _blob_name(image.id),
            "RepoTags": [tag],
            "Layers": [_blob_name(layer.sha256) for layer in image.layers],
        }
        for tag, image in images.items()
    ]
    yield file_entry("oci-layout", canonical_json({"imageLayoutVersion": "1.0.0"}))
    yield file_entry("index.json", canonical_json(index))
    yield file_entry("manifest.json", canonical_json(docker_manifest))
    yield directory_entry("blobs")
    yield directory_entry("blobs/sha256")
    documents = {image.digest: image.manifest_json for image in images.values()}
    documents |= {image.id: image.config_json for image in images.values()}
    for digest, content in documents.items():
        yield file_entry(_blob_name(digest), content)
    for layer in dict.fromkeys(layer for image in images.values() for layer in image.layers):
        content_chunks = _checked(blob_path(layer.sha256), layer.sha256)
        name = _blob_name(layer.sha256)
        yield Entry(name, Kind.FILE, 0o644, size=layer.size, content=content_chunks)


def _index_entry(tag: str, image: Image, count: int) -> dict[str, object]:
    return {
        **descriptor(FORMATS[image.format].manifest, image.manifest_json),
        "platform": {"os": "linux", "architecture": image.architecture},
        "annotations": {
            # containerd wants the name that Docker would expand the tag to.
            "io.containerd.image.name": _qualified(tag),
            "org.opencontainers.image.ref.name": tag.rpartition(":")[2] if count == 1 else tag,
        },
    }


def _qualified(tag: str) -> str:
    try:
        return str(parse_reference(tag))
    except BadReference:
        return tag


def _blob_name(digest: str) -> str:
    return f"blobs/sha256/{digest.removeprefix('sha256:')}"


def _checked(path: Path, sha256: str) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for chunk in file_chunks(path):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != sha256:
        path.unlink()
        raise BadArchive(f"the cached layer {sha256[:12]} was damaged, and has been removed")
