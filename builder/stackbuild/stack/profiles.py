"""Profiles: what the place where an image runs expects of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

GB = 10**9


@dataclass(frozen=True)
class Profile:
    # The keys of the stack's `user`, where the profile decides them. That user owns Python too.
    user: Mapping[str, object] | None = None
    # A directory that the platform mounts over.
    reserved: str | None = None
    pip: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    has_jupyter_kernel: bool = False
    format: str = "oci"
    # Unpacked, for the image; compressed, for a layer.
    advised_bytes: int | None = None
    max_bytes: int | None = None
    max_layer_bytes: int | None = None


PROFILES = {
    "server": Profile(),
    # From the manuals of ModelArts and SWR, in the edition of Open Telekom Cloud.
    "modelarts": Profile(
        user={"name": "ma-user", "uid": 1000, "group": "ma-group", "gid": 100},
        reserved="/home/ma-user/work",
        pip=("ipykernel",),
        # Or the last lines of a job's log are lost.
        env={"PYTHONUNBUFFERED": "1"},
        has_jupyter_kernel=True,
        # SWR refuses OCI manifests.
        format="docker",
        advised_bytes=15 * GB,
        max_bytes=30 * GB,
        max_layer_bytes=10 * GB,
    ),
}
