"""The platforms that images are built for, and their names in each ecosystem."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from stackbuild.findings import BadInput, error


@dataclass(frozen=True)
class Platform:
    """Linux on one CPU architecture."""

    arch: str  # as OCI and Debian name it
    machine: str  # as uname and wheels name it
    conda_subdir: str

    def __str__(self) -> str:
        return f"linux/{self.arch}"


AMD64 = Platform("amd64", "x86_64", "linux-64")
ARM64 = Platform("arm64", "aarch64", "linux-aarch64")
PLATFORMS = (AMD64, ARM64)


def parse_platform(text: str) -> Platform:
    """Parse a name such as linux/arm64 or x86_64. Raises `ValueError` if it is not supported."""
    name = text.strip().lower().removeprefix("linux/").removesuffix("/v8")
    for platform in PLATFORMS:
        if name in (platform.arch, platform.machine):
            return platform
    raise ValueError(f"{text!r} is not a supported platform")


def host_platform() -> Platform:
    """Return this host's platform, or amd64 if its CPU architecture is not supported."""
    return ARM64 if os.uname().machine in (ARM64.arch, ARM64.machine) else AMD64


def named_platform(name: str) -> Platform:
    """Parse one platform given with --platform. Raises `BadInput` if it is not supported."""
    try:
        return parse_platform(name)
    except ValueError as cause:
        fix = "use linux/amd64 or linux/arm64"
        raise BadInput(error("unknown-platform", str(cause), fix, "--platform")) from cause


def means_all(wanted: str | None) -> bool:
    """Return whether the value of --platform is "all"."""
    return wanted is not None and wanted.lower() == "all"


def requested_platforms(wanted: str | None, available: Sequence[Platform]) -> list[Platform]:
    """Parse --platform, which is "all" or a comma-separated list of names.

    The default is the host's platform if it is `available`, and otherwise the first that is. Named
    platforms are not checked against `available`.
    """
    if wanted is None:
        return [host_platform() if host_platform() in available else available[0]]
    if means_all(wanted):
        return list(available)
    return list(dict.fromkeys(map(named_platform, wanted.split(","))))
