"""Checks where an image is pushed to, and describes its layers as blobs to upload."""

from __future__ import annotations

from stackbuild.findings import BadInput, error
from stackbuild.lockfile.locked_file import LockedLayer
from stackbuild.lookup.image_ref import named_reference
from stackbuild.oci.layer import Layer
from stackbuild.oci.reference import DOCKER_HUB, Reference, names_a_registry, parse_reference
from stackbuild.registry.upload import Blob, remember_place
from stackbuild.workspace import Workspace

CANDIDATE = "-candidate-"
_MAX_TAG_OF_CANDIDATE = 128 - len(CANDIDATE) - 12


def checked_target(text: str, *, candidate: bool, by_digest: bool) -> Reference:
    target = named_reference(text)
    if target.digest:
        message, fix = "an image's digest cannot be chosen", "name a tag, or use --by-digest"
    elif not names_a_registry(text.strip().removeprefix("docker://")):
        # A slip must not publish an image to the world.
        message, fix = (
            f"{text} names no registry",
            f"write STACK first, and then REGISTRY/NAME:TAG; Docker Hub is {DOCKER_HUB}",
        )
    elif CANDIDATE in (target.tag or ""):
        message, fix = "that is a candidate's tag", "name the real tag, and pass --candidate"
    elif by_digest and target.tag:
        message, fix = "--by-digest sets no tag", f"write {target.name}"
    elif candidate and len(target.tag or "") > _MAX_TAG_OF_CANDIDATE:
        message, fix = "the tag is too long", f"use {_MAX_TAG_OF_CANDIDATE} characters at most"
    else:
        return target
    raise BadInput(error("bad-reference", message, fix))


def layer_blob(workspace: Workspace, layer: Layer, title: str) -> Blob:
    path = workspace.cache.blob_path(layer.sha256)
    return Blob(f"sha256:{layer.sha256}", layer.size, path, title)


def note_base_layer(workspace: Workspace, layer: LockedLayer) -> None:
    remember_place(workspace.cache, parse_reference(layer.file), f"sha256:{layer.sha256}")
