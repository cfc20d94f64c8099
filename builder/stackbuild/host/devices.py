"""The accelerator devices of a host, and what a container needs in order to use them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stackbuild.findings import BadInput, error


@dataclass(frozen=True)
class HostDevice:
    # As `--cards` names it: nvidia-smi's index, or the number of /dev/davinciN.
    index: int
    name: str
    capability: str | None = None
    uuid: str | None = None


@dataclass(frozen=True)
class HostDevices:
    device: str
    cards: tuple[HostDevice, ...] = ()
    driver: str | None = None
    # Why there is no card to use.
    missing: str | None = None
    # Whether there are signs of such cards, which then ought to work.
    is_expected: bool = False


@dataclass(frozen=True)
class Volume:
    host: Path
    inside: str
    read_only: bool = False


@dataclass(frozen=True)
class DeviceAccess:
    """What gives a container its hardware."""

    # For Docker and Podman alone.
    options: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    nodes: Sequence[Volume] = ()
    mounts: Sequence[Volume] = ()
    # It must be on the loader's path.
    library_directory: str | None = None
    # The sandbox's is not limited.
    shm_size: str = "2g"


ATTACH_METHODS = ("auto", "gpus", "cdi", "runtime", "nodes")


@dataclass(frozen=True)
class DeviceRequest:
    """The hardware that the user asks for. With no `cards`, the container gets all devices."""

    device: str | None = None
    cards: Sequence[int] = ()
    attach: str = "auto"
    shm_size: str | None = None

    def __post_init__(self) -> None:
        if self.attach not in ATTACH_METHODS:
            fix = f"use one of: {', '.join(ATTACH_METHODS)}"
            raise BadInput(error("usage", f"{self.attach!r} is not known", fix, "--attach"))
        if self.shm_size and not re.fullmatch(r"[1-9]\d*[kmg]", self.shm_size):
            message = f"{self.shm_size!r} is not a size"
            raise BadInput(error("usage", message, "write one such as 16g", "--shm-size"))
