"""Profiles: the requirements of the platforms on which images run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

GB = 10**9
# The largest layer that GitHub's and Huawei's registries accept.
COMMON_LAYER_LIMIT = 10 * GB


@dataclass(frozen=True)
class Profile:
    """What one platform, such as ModelArts, requires of an image."""

    # The stack's `user` settings, if the profile fixes them. That user also owns Python's files.
    user: Mapping[str, object] | None = None
    # A directory that the platform mounts over.
    reserved: str | None = None
    pip: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    has_jupyter_kernel: bool = False
    format: str = "oci"
    # Size limits. Those of the image are for its unpacked size, and that of a layer is compressed.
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
        # Without this, the last lines of a job's log are lost.
        env={"PYTHONUNBUFFERED": "1"},
        has_jupyter_kernel=True,
        # SWR rejects OCI manifests.
        format="docker",
        advised_bytes=15 * GB,
        max_bytes=30 * GB,
        max_layer_bytes=COMMON_LAYER_LIMIT,
    ),
}
