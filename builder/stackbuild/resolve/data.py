"""Locks the files that a stack copies from URLs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from stackbuild.fetch.unhashed import download_and_hash
from stackbuild.findings import Fault, Unavailable, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import find_in
from stackbuild.resolve.previous import PreviousLock
from stackbuild.stack.file import StackFile
from stackbuild.stack.file_sections import FileCopy, name_in_url
from stackbuild.workspace import Workspace


def lock_data(
    workspace: Workspace, file: StackFile, previous: PreviousLock
) -> tuple[LockedFile, ...]:
    """Return the locked file of each URL under `files`. Earlier pins are kept."""
    earlier = (one for part in previous.platforms.values() for one in part.data or ())
    known = {one.file: one for one in previous.pins(earlier)}
    locked: dict[str, LockedFile] = {}
    for entry, where in _urls(file):
        kept = locked.get(entry.source) or known.get(entry.source)
        is_kept = kept and entry.sha256 in (None, kept.sha256)
        locked[entry.source] = kept if kept and is_kept else _download(workspace, entry, where)
    return tuple(locked.values())


def _urls(file: StackFile) -> Iterator[tuple[FileCopy, str]]:
    for index, entry in enumerate(file.stack.files):
        if entry.is_url:
            yield entry, file.where("files", index)


def _download(workspace: Workspace, entry: FileCopy, where: str) -> LockedFile:
    name = name_in_url(entry.source)
    # Without a hash to check, a local file of the same name could be anything.
    local = find_in(workspace.sources.vendor_directory, [name]) if entry.sha256 else None
    try:
        url = local.as_uri() if local else entry.source
        sha256, size = download_and_hash(workspace, url, may_be_markup=True)
    except FetchFailed as failure:
        fix = (
            "check the URL and the network; or state its `sha256`, and put the file in "
            f"{workspace.sources.vendor_directory}"
        )
        message = f"{name or 'the file'} could not be downloaded"
        raise Unavailable(error("download-failed", message, fix, where, str(failure))) from failure
    if entry.sha256 not in (None, sha256):
        message = f"{local or name} does not have the stack's `sha256`"
        fix = "check the URL; if the file was changed on purpose, correct `sha256`"
        raise Fault(error("hash-mismatch", message, fix, where, f"its sha256 is {sha256}"))
    word = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII).lstrip(".+-") or "file"
    return LockedFile(
        name=word, version=sha256[:12], source="data", file=entry.source, sha256=sha256, size=size
    )
