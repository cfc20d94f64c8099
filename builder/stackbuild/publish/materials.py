"""Lists what went into an image according to its lock, for the SBOM and the provenance."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.images.metadata import Records
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.platforms import parse_platform
from stackbuild.publish import purls


@dataclass(frozen=True)
class Material:
    """A locked file, with its package URL."""

    file: LockedFile
    purl: str
    # False if only the build used it.
    is_installed: bool


def base_purl_of(records: Records) -> str | None:
    """Return the package URL of the base image, or None if the stack has no base image."""
    base = records.own_lock.base
    return purls.base_purl(base, parse_platform(records.build.platform).arch) if base else None


def materials_of(records: Records) -> list[Material]:
    """Return each locked file once, except a base image's layers, which its digest covers."""
    lock = records.own_lock
    groups = lock.groups
    installed = {file.sha256 for name in groups if name != "build" for file in groups[name]}

    def purl(file: LockedFile) -> str:
        if file in groups["cann"]:
            return purls.cann_purl(file)
        if file.source == "conda-forge":
            return purls.conda_purl(file)
        if file.source.startswith(("debian", "ubuntu")):
            # With a base image, the lock does not record the Debian release of the build tools.
            is_tool = (
                lock.base and file.sha256 not in installed and file.source.startswith("debian")
            )
            return purls.deb_purl(file, "debian" if is_tool else records.system)
        return purls.python_purl(file)

    files = (file for file in lock.files if file not in groups["base"])
    found = (Material(file, purl(file), file.sha256 in installed) for file in files)
    return sorted(found, key=lambda material: material.purl)
