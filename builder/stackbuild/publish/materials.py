"""Lists what went into an image according to its lock, for the SBOM and the provenance."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from stackbuild.images.metadata import Records
from stackbuild.lockfile.locked_file import LockedFile, LockedModel
from stackbuild.platforms import parse_platform
from stackbuild.publish import purls

_NOT_PACKAGES = ("base", "data", "models")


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
    """Return each locked package once. A base image's digest covers its layers."""
    lock = records.own_lock
    groups = {name: files for name, files in lock.groups.items() if name not in _NOT_PACKAGES}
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

    every = itertools.chain(*groups.values(), lock.debian.packages, lock.debian.tools)
    files = {file.sha256: file for file in every}.values()
    found = (Material(file, purl(file), file.sha256 in installed) for file in files)
    return sorted(found, key=lambda material: material.purl)


def data_of(records: Records) -> list[Material]:
    """Return each file that the stack copies from a URL once."""
    files = {purls.data_purl(file): file for file in records.own_lock.data or ()}
    return [Material(file, purl, True) for purl, file in files.items()]


def models_of(records: Records) -> dict[str, tuple[LockedModel, list[Material]]]:
    """Return each model with its files, by its package URL.

    Two entries of the stack that lead to the same commit are one model.
    """
    models: dict[str, tuple[LockedModel, list[Material]]] = {}
    for model in records.own_lock.models or ():
        _, known = models.setdefault(purls.model_purl(model), (model, []))
        files = [Material(file, purls.model_purl(model, file), True) for file in model.files]
        known += [file for file in files if file not in known]
    return models
