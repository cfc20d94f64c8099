"""Picks the reader for a locked package."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.conda import CondaPackage
from stackbuild.packages.prefix import Package, Prefix
from stackbuild.packages.wheel import Wheel


def open_package(
    file: LockedFile, path: Path, prefix: Prefix, omitted: Sequence[str] = ()
) -> Package:
    """Return a reader for the conda package or wheel at `path`.

    `omitted` are patterns of paths to leave out, and apply only to wheels.
    """
    if file.source == "conda-forge":
        return CondaPackage(path, prefix)
    return Wheel(path, prefix, omitted)
