"""What went into an image, as its lock tells: the common ground of the SBOM and the provenance."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.images.metadata import Records
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.platforms import parse_platform
from stackbuild.publish import purls


@dataclass(frozen=True)
class Material:
    file: LockedFile
    purl: str
    # False for what only the build used.
    is_installed: bool


def base_purl_of(records: Records) -> str | None:
    base = records.own_lock.base
    return purls.base_purl(base, parse_platform(records.build.platform).arch) if base else None


def materials_of(records: Records) -> list[Material]:
    """Each locked file once, but for a base image's layers, which its digest stands for."""
    lock = records.own_lock
    groups = lock.groups
    installed = {file.sha256 for name in groups if name != "build" for file in groups[name]}

    def purl(file: LockedFile) -> str:
        if file in groups["cann"]:
            return purls.cann_purl(file)
        if file.source == "conda-forge":
            return purls.conda_purl(file)
        if file.source.startswith(("debian", "ubuntu")):
            # Beside a base image, the lock does not say which Debian the build's tools are from.
            is_tool = (
                lock.base and file.sha256 not in installed and file.source.startswith("debian")
            )
            return purls.deb_purl(file, "debian" if is_tool else records.system)
        return purls.python_purl(file)

    files = (file for file in lock.files if file not in groups["base"])
    found = (Material(file, purl(file), file.sha256 in installed) for file in files)
    return sorted(found, key=lambda material: material.purl)
