"""Builds the package URLs by which scanners identify locked files.

No package URL names an index or a mirror.
"""

from __future__ import annotations

import re
from urllib.parse import quote

from packaging.utils import canonicalize_name

from stackbuild.lockfile.locked_file import LockedFile, LockedModel
from stackbuild.lockfile.model import BaseImageLock
from stackbuild.oci.reference import parse_reference
from stackbuild.publish.installed import InstalledDeb, InstalledPackage


def _purl(path: str, version: str | None, **qualifiers: str | None) -> str:
    pairs = [f"{key}={quote(text, safe=':')}" for key, text in sorted(qualifiers.items()) if text]
    at_version = f"@{quote(version, safe=':')}" if version else ""
    return f"pkg:{quote(path)}{at_version}" + (f"?{'&'.join(pairs)}" if pairs else "")


def python_purl(file: LockedFile) -> str:
    if file.source == "git":
        path = f"pypi/{canonicalize_name(file.name)}"
        purl = _purl(path, file.version, vcs_url=f"git+{file.file}@{file.commit}")
        return f"{purl}#{file.subdirectory}" if file.subdirectory else purl
    # A local source may be a directory, which has no file name.
    is_named = file.source != "local" or file.filename.endswith(".whl")
    file_name = file.filename if is_named else None
    return _purl(f"pypi/{canonicalize_name(file.name)}", file.version, file_name=file_name)


def conda_purl(file: LockedFile) -> str:
    build, _, kind = file.filename.rpartition("-")[2].rpartition(".")
    if kind == "bz2":
        build, kind = build.removesuffix(".tar"), "tar.bz2"
    subdir = file.file.rpartition("/")[0]
    return _purl(
        f"conda/{file.name}",
        file.version,
        build=build,
        channel=file.source,
        subdir=subdir,
        type=kind,
    )


def deb_purl(file: LockedFile, system: str) -> str:
    """Return the package URL of a .deb.

    `system` is, for example, `debian:12`, or only `debian` if the release is unknown.
    """
    # Security advisories name the source package, which is the file's directory in the pool.
    pool = re.fullmatch(r"pool/.+/([^/]+)/[^/]+", file.file)
    return _purl(
        f"deb/{system.partition(':')[0]}/{file.name}",
        file.version,
        arch=file.filename.removesuffix(".deb").rpartition("_")[2],
        distro=system.replace(":", "-") if ":" in system else None,
        upstream=pool[1] if pool and pool[1] != file.name else None,
    )


def installed_purl(package: InstalledPackage, system: str) -> str:
    """Return the package URL of a package by its own metadata. `system` is as for `deb_purl`."""
    if not isinstance(package, InstalledDeb):
        name = canonicalize_name(package.name) if package.kind == "pypi" else package.name
        return _purl(f"{package.kind}/{name}", package.version)
    # Scanners compare an advisory with the source's version, which may not be the package's.
    upstream = package.source_name
    if package.source_version != package.version:
        upstream += f"@{package.source_version}"
    return _purl(
        f"deb/{system.partition(':')[0]}/{package.name}",
        package.version,
        arch=package.arch,
        distro=system.replace(":", "-"),
        upstream=upstream if upstream != package.name else None,
    )


def data_purl(file: LockedFile) -> str:
    """Return the package URL of a file that the stack copies from a URL."""
    return _purl(f"generic/{file.name}", None, checksum=f"sha256:{file.sha256}")


def model_purl(model: LockedModel, file: LockedFile | None = None) -> str:
    """Return the package URL of a model from Hugging Face, or of one of its files."""
    purl = _purl(f"huggingface/{model.repo}", model.commit)
    return f"{purl}#{quote(file.file)}" if file else purl


def cann_purl(file: LockedFile) -> str:
    name = f"generic/huawei/ascend-cann-{file.name}"
    return _purl(name, file.version, checksum=f"sha256:{file.sha256}")


def preinstalled_cann_purl(version: str | None) -> str:
    """Return the package URL of a CANN that comes with the base image."""
    return _purl("generic/huawei/ascend-cann", version)


def base_purl(base: BaseImageLock, arch: str) -> str:
    reference = parse_reference(base.image)
    name = reference.repository.rpartition("/")[2]
    return _purl(
        f"oci/{name}", base.digest, arch=arch, repository_url=reference.name, tag=reference.tag
    )
