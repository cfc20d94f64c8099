"""A framework's wheel that is only at its vendor's URL. The tables stand in for its metadata."""

from __future__ import annotations

import zipfile
from pathlib import Path

from stackbuild.compat.facts import Supply, vendor_hashes
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import Unavailable, error
from stackbuild.lock.uv import Target
from stackbuild.store.http import FetchFailed
from stackbuild.store.locked_file import LockedFile
from stackbuild.store.sources import find_in
from stackbuild.store.unhashed import take_in
from stackbuild.store.workspace import Workspace


def write_stand_in(folder: Path, name: str, version: str, supply: Supply) -> Path:
    """A wheel with nothing but requirements, for the resolver to read."""
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in supply.requires]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def lock_vendor_wheel(
    workspace: Workspace, name: str, version: str, pattern: str, target: Target
) -> LockedFile:
    fields = {"version": version, "machine": target.platform.machine, "tag": "-".join(target.tags)}
    url = pattern
    for field, value in fields.items():
        url = url.replace(f"{{{field}}}", value)
    filename, folder = url.rpartition("/")[2], workspace.sources.vendor_folder
    size = None
    if not (sha256 := vendor_hashes().get(url)):
        try:
            if path := find_in(folder, [filename]):
                sha256, size = sha256_of_file(path), path.stat().st_size
            else:
                sha256, size = take_in(workspace, url)
        except FetchFailed as failure:
            detail = f"No hash is known for it, so locking needs the file.\n{failure}"
            fix = f"download it elsewhere, and put it in {folder}"
            finding = error("vendor-file-missing", f"{filename} is needed", fix, detail=detail)
            raise Unavailable(finding) from failure
    return LockedFile(name=name, version=version, source="url", file=url, sha256=sha256, size=size)
