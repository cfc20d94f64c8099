"""Tells an image that stackbuild built from one that was derived from it.

A derived image inherits the labels and the records, and so the build id. Only the config is read
here, so the answer needs no layer of an image in a registry.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from stackbuild.fileio import canonical_json, sha256_of_json
from stackbuild.images.metadata import Labels
from stackbuild.oci.image import Image
from stackbuild.workspace import Workspace

# Every release gives this title to the last layer of a native build.
LAST_LAYER_TITLE = "stack, lock and smoke tests"
_SEAL = "stackbuild.seal="
# These are the keys that OCI and Docker share, so a conversion between the formats keeps them.
_SEALED_SETTINGS = (
    *("Env", "User", "WorkingDir", "Entrypoint", "Cmd"),
    *("Labels", "Volumes", "ExposedPorts", "StopSignal"),
)
# Docker's classic builder and Buildah write the prefix, and BuildKit does not.
_INSTRUCTION = re.compile(r"(?:.*?#\(nop\) +)?([A-Z]+) ")
_DOCKERFILE_ENDINGS = (["LABEL", "CMD"], ["LABEL", "USER", "CMD"])
_MAX_IMAGES_OF_A_BUILD = 20


def sealed(image: Image) -> Image:
    """Return a native build's image, with a hash of its layers and settings in its history.

    The hash reveals a change by a tool that writes no history, such as `crane mutate`.
    """
    config = image.config
    config["history"][-1]["comment"] = _seal_of(image)
    return replace(image, config_json=canonical_json(config))


def is_native(image: Image) -> bool:
    """Return whether the last step in the image's history is that of a native build."""
    history = _history(image)
    return bool(history) and history[-1].get("created_by") == LAST_LAYER_TITLE


def is_derived(image: Image) -> bool:
    """Return whether the image has a build id, but is not known to be what that build made."""
    build_id, history = Labels.of(image).build_id, _history(image)
    if not build_id:
        return False
    if sum(not step.get("empty_layer") for step in history) != len(image.layers):
        return True
    if is_native(image):
        # Releases before 0.4 wrote no seal.
        comment = str(history[-1].get("comment", ""))
        return comment.startswith(_SEAL) and comment != _seal_of(image)
    return _instructions_from_label(history, build_id) not in _DOCKERFILE_ENDINGS


def note_build(workspace: Workspace, image: Image) -> None:
    """Record that `image` is one of the images that its build id has produced."""
    ids = [*twins_of(workspace, image), image.id][-_MAX_IMAGES_OF_A_BUILD:]
    workspace.cache.remember("builds", _build_key(image), ids)


def twins_of(workspace: Workspace, image: Image) -> list[str]:
    """Return the ids of the other images with the same build id that this cache has seen."""
    known = workspace.cache.recall("builds", _build_key(image)) or ()
    return [image_id for image_id in known if image_id != image.id]


def _build_key(image: Image) -> str:
    return sha256_of_json(Labels.of(image).build_id)


def _history(image: Image) -> list[dict[str, Any]]:
    history = image.config.get("history")
    return [step for step in history if isinstance(step, dict)] if isinstance(history, list) else []


def _seal_of(image: Image) -> str:
    settings = image.config.get("config") or {}
    values = {key: settings[key] for key in _SEALED_SETTINGS if settings.get(key)}
    return _SEAL + sha256_of_json([[layer.diff_id for layer in image.layers], values])


def _instructions_from_label(history: list[dict[str, Any]], build_id: str) -> list[str]:
    """Return the names of the Dockerfile instructions from the one that set the build id on."""
    texts = [str(step.get("created_by", "")) for step in history]
    start = next((index for index, text in enumerate(texts) if build_id in text), len(texts))
    matches = (_INSTRUCTION.match(text) for text in texts[start:])
    return [match[1] if match else "" for match in matches]
