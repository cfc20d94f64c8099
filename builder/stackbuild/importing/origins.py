"""Packages that come from somewhere else than an index, and what such addresses give away."""

from __future__ import annotations

import os
import posixpath
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import parse_wheel_filename

from stackbuild.findings import redact
from stackbuild.importing.environment import Clue, Environment, Package, pinned
from stackbuild.platforms import PLATFORMS
from stackbuild.stack.values import SOURCE_SUFFIXES, package_name

# Where conda built a package. `pip freeze` shows that in place of its version.
_CONDA_BUILD = re.compile(r"/work(/|$)|/conda-bld/|/feedstock_root/|/croot/|/tmp/build/")
_VCS = re.compile(r"(?i)(git|hg|svn|bzr)[+:@]")
_NAME_THE_DIRECTORY = "name its directory or its wheel under packages.pip"
EDITABLE = ("it is editable", _NAME_THE_DIRECTORY)


def from_address(
    package: Package, address: str, environment: Environment, directory: Path | None
) -> Package:
    """Paths start from `directory`; with None, they are not this host's."""
    path = unquote(re.split(r"[#?]", address)[0])
    if _VCS.match(address):
        fix = f"clone it and {_NAME_THE_DIRECTORY}, or name the URL of a .tar.gz of one commit"
        return replace(package, obstacle=("it comes from a repository", fix))
    package = _as_its_file_says(package, posixpath.basename(path), environment)
    if clue := clue_in_address(path, package.name):
        environment.clues.append(clue)
    is_archive = path.endswith((".whl", *SOURCE_SUFFIXES))
    if re.match("(?i)https?://", address):
        if redact(address) != address or "$" in address:
            fix = "download it, and name the file under packages.pip"
            return replace(package, obstacle=("its address may hold a secret", fix))
        return replace(package, archive=address)
    if address.lower().startswith("file:") and package.name and _CONDA_BUILD.search(path):
        is_users_own = directory and os.path.exists(path[5:]) and "conda" not in path
        if not is_users_own:
            return package
    local = directory / re.sub(r"(?i)^file:(//)?", "", path) if directory else None
    if local and is_archive and os.path.isfile(local):
        return replace(package, archive=os.path.abspath(local))
    why = "its file is not here" if is_archive else "it comes from a directory"
    return replace(package, obstacle=(why, _NAME_THE_DIRECTORY))


def clue_in_address(address: str, package: str | None = None) -> Clue | None:
    """The vendors keep each build in a directory such as cu118, cuda-11.1 or cpu."""
    if match := re.search(r"(?i)/cu(?:da-)?([1-9]\d)\.?(\d)(?:/|$)", address):
        version = f"{match[1]}.{match[2]}"
        return Clue("cuda", version, f"an address for CUDA {version}", package)
    if re.search(r"(?i)/cpu(/|$)", address):
        return Clue("cpu", None, "an address for the CPU", package)
    return None


def _as_its_file_says(package: Package, filename: str, environment: Environment) -> Package:
    with suppress(ValueError):
        name, version, _, tags = parse_wheel_filename(filename)
        for tag in tags:
            if series := re.fullmatch(r"cp3(\d+)m?", tag.abi):
                environment.python = environment.python or f"3.{series[1]}"
            for platform in PLATFORMS:
                if "linux" in tag.platform and tag.platform.endswith(platform.machine):
                    environment.platform = environment.platform or str(platform)
        return replace(package, name=package.name or name, versions=pinned(str(version)))
    if not package.name and (match := re.match(r"([A-Za-z][\w.-]*?)-\d", filename, re.ASCII)):
        return replace(package, name=package_name(match[1]))
    return package
