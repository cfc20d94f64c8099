"""The result of comparing two locks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stackbuild.lockfile.changes import Change


@dataclass(frozen=True)
class PulledLayer:
    title: str
    size: int
    # False for a layer that is not built yet. Its size is then that of its packages.
    is_measured: bool


@dataclass(frozen=True)
class PlatformDiff:
    platform: str
    changes: tuple[Change, ...]
    pulled: tuple[PulledLayer, ...]
    # Of the whole second image.
    total_bytes: int

    @property
    def pull_bytes(self) -> int:
        return sum(layer.size for layer in self.pulled)

    @property
    def is_exact(self) -> bool:
        return all(layer.is_measured for layer in self.pulled)


@dataclass(frozen=True)
class Diff:
    # For each key of the stacks that was locked differently, its two values.
    inputs: dict[str, tuple[Any, Any]]
    platforms: tuple[PlatformDiff, ...]
