"""Locks a framework wheel that is available only at its vendor's URL.

Its requirements come from the compatibility data instead of the wheel's own metadata.
"""

from __future__ import annotations

from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of, supply_of, versions_in
from stackbuild.facts.tables import vendor_hashes
from stackbuild.fetch.unhashed import download_and_hash
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import Unavailable, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import find_in
from stackbuild.packages.python_target import Target
from stackbuild.resolve.python.metadata_wheels import metadata_of
from stackbuild.workspace import Workspace


def vendor_wheel(
    workspace: Workspace, checked: CheckedStack, target: Target
) -> tuple[LockedFile, str] | None:
    """Return the framework's locked wheel and its metadata.

    Return None if the compatibility data has no URL for the stack's framework.
    """
    supply = supply_of(checked)
    if supply is None or supply.url is None:
        return None
    name, version = distribution_of(checked), checked.stack.framework.version
    fields = {"version": version, "machine": target.platform.machine, "tag": "-".join(target.tags)}
    fields["cuda"] = versions_in(checked, {}).get("cuda", "")
    url = supply.url
    for field, value in fields.items():
        url = url.replace(f"{{{field}}}", value)
    filename, directory = url.rpartition("/")[2], workspace.sources.vendor_directory
    size = None
    if not (sha256 := vendor_hashes().get(url)):
        try:
            if path := find_in(directory, [filename]):
                sha256, size = sha256_of_file(path), path.stat().st_size
            else:
                sha256, size = download_and_hash(workspace, url)
        except FetchFailed as failure:
            detail = f"No hash is known for it, so locking needs the file.\n{failure}"
            fix = f"download it manually and put it in {directory}"
            finding = error("vendor-file-missing", f"{filename} is needed", fix, detail=detail)
            raise Unavailable(finding) from failure
    wheel = LockedFile(name=name, version=version, source="url", file=url, sha256=sha256, size=size)
    return wheel, metadata_of(name, version, supply.requires)
