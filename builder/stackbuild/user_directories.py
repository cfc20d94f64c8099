"""Finds the user's own files. In a container with an arbitrary uid, there may be no home."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs


def home_files(*names: str) -> list[Path]:
    """Return the paths of `names` in the home directory, or none if there is no such directory."""
    return _below(Path.home, names)


def config_files(*names: str) -> list[Path]:
    """Return the paths of `names` in ~/.config or its replacement, or none if that is unknown."""
    return _below(platformdirs.user_config_path, names)


def cache_files(*names: str) -> list[Path]:
    """Return the paths of `names` in ~/.cache or its replacement, or none if that is unknown."""
    return _below(platformdirs.user_cache_path, names)


def _below(find: Callable[[], Path], names: tuple[str, ...]) -> list[Path]:
    try:
        directory = find()
    except RuntimeError:
        return []
    # Older releases of platformdirs return the ~ that they could not expand.
    return [] if os.fspath(directory).startswith("~") else [directory / name for name in names]
