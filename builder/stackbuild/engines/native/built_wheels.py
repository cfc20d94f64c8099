"""Takes the wheel that a source build made, and holds it to what the lock expected of it."""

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


def take_wheel(layer: Path, archive: LockedFile, directory: Path) -> tuple[LockedFile, Path]:
    """Copies the wheel from the build's layer into `directory`."""
    for entry in read_layer(layer):
        parent, filename = posixpath.split(entry.path)
        if parent == BUILT_DIRECTORY and entry.kind is Kind.FILE and filename.endswith(".whl"):
            name, version, _, _ = parse_wheel_filename(filename)
            # A build may add a local part, such as +cu126.
            if (name, Version(version.public)) != (archive.name, Version(_public(archive.version))):
                message = f"{archive.name} {archive.version} built itself as {name} {version}"
                fix = "set the variable that fixes its version under source_builds.env"
                raise Fault(error("source-build-differs", message, fix))
            path = directory / filename
            with path.open("wb") as stream:
                stream.writelines(entry.chunks())
            update = {"source": "local", "file": filename, "sha256": sha256_of_file(path)}
            return archive.model_copy(update=update), path
    fix = "build it with `pip wheel`, and put the .whl file's path in packages.pip"
    raise Fault(error("source-build-differs", f"{archive.name} built no wheel", fix))


def check_requirements(
    wheel: Path, name: str, installed: Mapping[str, str], markers: Mapping[str, str]
) -> None:
    """The lock could only go by what the source archive said without being run."""
    with reading(wheel.name):
        requirements = list(read_contents(wheel).requirements(markers))
    unmet = [
        requirement.name + str(requirement.specifier)
        for requirement in requirements
        if (version := installed.get(canonicalize_name(requirement.name))) is None
        or not requirement.specifier.contains(version, prereleases=True)
    ]
    if unmet:
        message = f"once built, {name} needs packages that its source archive does not declare"
        fix = f"add to packages.pip: {', '.join(unmet)}"
        raise Fault(error("source-build-differs", message, fix))


def _public(version: str) -> str:
    return Version(version).public
