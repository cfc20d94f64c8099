"""Writes metadata-only wheels, which uv reads in place of the real files."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement


def metadata_of(name: str, version: str, requires: Iterable[str]) -> str:
    """Return the text of a minimal METADATA file."""
    requirements = list(map(Requirement, requires))
    for requirement in requirements:
        # uv would fetch and build what a URL names. `named_files` gives it such packages instead.
        requirement.url = None
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requirements]
    return "\n".join(lines) + "\n"


def write_metadata_wheel(directory: Path, name: str, version: str, metadata: str) -> Path:
    """Write a metadata-only wheel into `directory`, and return its path."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = directory / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata)
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return path
