"""Extracts the wheel that a source build made, and checks it against the lock."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from stackbuild.archive_errors import reading
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import Fault, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import Kind
from stackbuild.oci.layer import read_layer
from stackbuild.packages.wheel_contents import read_contents
from stackbuild.plan.source_steps import BUILT_DIRECTORY


def extract_wheel(layer: Path, archive: LockedFile, directory: Path) -> tuple[LockedFile, Path]:
    """Copy the wheel from the build's layer into `directory`, and check its name and version."""
    for entry in read_layer(layer):
        parent, filename = posixpath.split(entry.path)
        if parent == BUILT_DIRECTORY and entry.kind is Kind.FILE and filename.endswith(".whl"):
            name, version, _, _ = parse_wheel_filename(filename)
            # A build may add a local part, such as +cu126.
            is_as_locked = Version(version.public) == Version(_public(archive.version))
            is_named = name == archive.name or archive.source == "project"
            if not (is_named and (is_as_locked or archive.is_version_estimated)):
                message = f"building {archive.name} {archive.version} produced {name} {version}"
                fix = "in source_builds.env, set the environment variable that sets its version"
                raise Fault(error("source-build-differs", message, fix))
            path = directory / filename
            with path.open("wb") as stream:
                stream.writelines(entry.chunks())
            update = {"source": "local", "file": filename, "sha256": sha256_of_file(path)}
            return archive.model_copy(update={**update, "name": name}), path
    fix = "build it with `pip wheel`, and put the .whl file's path in packages.pip"
    raise Fault(error("source-build-differs", f"building {archive.name} produced no wheel", fix))


def check_requirements(
    wheel: Path, name: str, installed: Mapping[str, str], markers: Mapping[str, str]
) -> None:
    """Raise `Fault` if the `installed` packages do not satisfy the built wheel's requirements.

    Locking never runs a source archive, so it only knew the requirements declared there.
    """
    with reading(wheel.name):
        requirements = list(read_contents(wheel).requirements(markers))
    unmet = [
        requirement.name + str(requirement.specifier)
        for requirement in requirements
        if (version := installed.get(canonicalize_name(requirement.name))) is None
        or not requirement.specifier.contains(version, prereleases=True)
    ]
    if unmet:
        message = f"the built {name} needs packages that its source does not declare"
        fix = f"add to packages.pip: {', '.join(unmet)}"
        raise Fault(error("source-build-differs", message, fix))


def _public(version: str) -> str:
    return Version(version).public
