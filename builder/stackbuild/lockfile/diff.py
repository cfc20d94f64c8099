"""The result of comparing two locks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stackbuild.lockfile.changes import Change
from stackbuild.lockfile.model import Repair


@dataclass(frozen=True)
class PulledLayer:
    """A layer of the second image that a host with the first image must pull."""

    title: str
    # The download size in bytes.
    size: int
    # False if the layer is not built yet. `size` is then estimated from its packages.
    is_measured: bool


@dataclass(frozen=True)
class PlatformDiff:
    """The differences between two locks on one platform."""

    platform: str
    changes: tuple[Change, ...]
    # The layers that a host with the first image must pull to get the second.
    pulled: tuple[PulledLayer, ...]
    # The download size of the whole second image.
    total_bytes: int

    @property
    def pull_bytes(self) -> int:
        """The total size of the layers in `pulled`."""
        return sum(layer.size for layer in self.pulled)

    @property
    def is_exact(self) -> bool:
        """Whether `pull_bytes` is measured, rather than partly estimated."""
        return all(layer.is_measured for layer in self.pulled)


@dataclass(frozen=True)
class Diff:
    """The differences between two locks."""

    # Each locked setting that differs, with its values in the first and the second lock.
    inputs: dict[str, tuple[Any, Any]]
    platforms: tuple[PlatformDiff, ...]

    # The repairs that only the second lock has, and those that only the first has.
    added_repairs: tuple[Repair, ...] = ()
    removed_repairs: tuple[Repair, ...] = ()
