"""What an image that stackbuild made says of itself."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import yaml

from stackbuild.archive_errors import reading
from stackbuild.findings import BadInput, error
from stackbuild.lockfile.model import MAX_BYTES, Lock, PlatformLock, parse_lock
from stackbuild.oci.image import Image
from stackbuild.oci.layer import read_layer
from stackbuild.plan.last_layer import RECORDS
from stackbuild.workspace import Workspace

_NAMES = tuple(f"{RECORDS}/{name}" for name in ("stack.yaml", "stack.lock", "build.json"))


@dataclass(frozen=True)
class Records:
    # The keys that the stack set, and build.json.
    stack: dict[str, Any]
    lock: Lock
    build: dict[str, Any]

    @property
    def own_lock(self) -> PlatformLock:
        return self.lock.platforms[self.build["platform"]]


def records_of(workspace: Workspace, image: Image, name: str) -> Records | None:
    """None for an image that stackbuild did not make. Usually only the last layer is read."""
    for layer in reversed(image.layers):
        with reading(name, "build it again"):
            entries = read_layer(workspace.cache.blob_path(layer.sha256))
            found = {e.path: e.read() for e in entries if e.path in _NAMES and e.size <= MAX_BYTES}
        if len(found) == len(_NAMES):
            return _parsed(name, *(found[path] for path in _NAMES))
    return None


def _parsed(name: str, stack: bytes, lock: bytes, build: bytes) -> Records:
    try:
        records = Records(dict(yaml.safe_load(stack)), parse_lock(lock, name), json.loads(build))
        if records.build["platform"] in records.lock.platforms:
            return records
    except (ValueError, TypeError, LookupError, RecursionError, yaml.YAMLError):
        pass
    raise BadInput(error("bad-archive", f"/{RECORDS} of {name} is damaged", "build it again"))
