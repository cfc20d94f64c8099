"""Writes a bundle."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from stackbuild import __version__
from stackbuild.bundle import format as layout
from stackbuild.copies.model import Fetch, Item, content_of
from stackbuild.fetch.downloads import Downloads
from stackbuild.fileio import atomic_writer, sha256_of_file
from stackbuild.images.metadata import LOCK_PATH, STACK_PATH
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import (
    Entry,
    Kind,
    directory_entry,
    file_entry,
    plain_mode,
    symlink_entry,
)
from stackbuild.oci.layer import tar_chunks
from stackbuild.plan.model import Plan
from stackbuild.platforms import PLATFORMS
from stackbuild.runtime import bubblewrap
from stackbuild.workspace import Workspace

# An entry, and the sha256 of its content.
_Member = tuple[Entry, str]


def write_bundle(workspace: Workspace, plans: Sequence[Plan], output: Path) -> tuple[int, str]:
    """Write the bundle of one stack's `plans`, and return its size and sha256."""
    own_files = dict(_own_files(plans[0]))
    items = {**own_files, **_project(workspace, plans[0]), **dict(sorted(_blobs(workspace, plans)))}
    fetch = Downloads(workspace, plans[0].directory, "").get
    members = [*_records(plans[0]), *(_member(*pair, fetch) for pair in items.items())]
    entries = [*_manifest(plans, members), *(entry for entry, _ in members)]
    return _write(workspace, entries, output)


def _records(plan: Plan) -> Iterator[_Member]:
    """Yield the stack and the lock as the image records them.

    The stack's parents are already merged in, so the bundle does not need them.
    """
    for name, path in ((layout.STACK, STACK_PATH), (layout.LOCK, LOCK_PATH)):
        content = plan.last_layer.files[path].encode()
        yield file_entry(name, content), hashlib.sha256(content).hexdigest()


def _own_files(plan: Plan) -> Iterator[tuple[str, Item]]:
    """Yield each of the stack's `files` and `facts`, with its path in the bundle.

    Local wheels, sources, installers and URLs are not included, because they are locked files.
    """
    for named in layout.inputs_named(plan.stack):
        if named.key == "files":
            for item in plan.copies.files[named.index].items:
                yield f"{named.place}/{item.relative}".rstrip("/"), item
        elif named.key == "facts":
            path = plan.directory / named.written
            yield named.place, _item(path, sha256_of_file(path))


def _project(workspace: Workspace, plan: Plan) -> dict[str, Item]:
    """Return the archive of the stack's project by its path in the bundle, if it has a project."""
    for named in layout.inputs_named(plan.stack):
        if named.key == "project":
            archive = plan.builds[-1].archive
            path = Downloads(workspace, plan.directory, "").get(archive)
            return {named.place: _item(path, archive.sha256)}
    return {}


def _blobs(workspace: Workspace, plans: Sequence[Plan]) -> list[tuple[str, Item]]:
    # Include bubblewrap for every CPU architecture: the build host may differ from the image.
    tools = json.loads(bubblewrap.LOCK.read_bytes())
    sandbox = [LockedFile.model_validate(item) for host in PLATFORMS for item in tools[host.arch]]
    wanted = [(plan.lock.files, plan.lock.debian.snapshot) for plan in plans]
    paths: dict[str, Path] = {}
    for files, day in (*wanted, (sandbox, tools["snapshot"])):
        downloads = Downloads(workspace, plans[0].directory, day, indexes=plans[0].stack.indexes)
        # A vendor's server is the most likely to be unreachable, so fetch its files first.
        downloads.get_all(file for file in files if file.is_from_vendor)
        paths.update(zip((file.sha256 for file in files), downloads.get_all(files), strict=True))
    return [(layout.BLOBS + sha256, _item(path, sha256)) for sha256, path in paths.items()]


def _item(path: Path, sha256: str) -> Item:
    return Item("", path, Kind.FILE, 0o644, size=path.stat().st_size, content=sha256)


def _member(place: str, item: Item, fetch: Fetch) -> _Member:
    if item.kind is Kind.FILE:
        mode, content = plain_mode(item.mode), content_of(item, fetch)
        return Entry(place, Kind.FILE, mode, size=item.size, content=content), item.content
    is_link = item.kind is Kind.SYMLINK
    return symlink_entry(place, item.content) if is_link else directory_entry(place), ""


def _manifest(plans: Sequence[Plan], members: Sequence[_Member]) -> list[Entry]:
    manifest = layout.BundleManifest(
        stackbuild=__version__,
        platforms=dict(sorted((str(plan.platform), plan.build_id) for plan in plans)),
        members={entry.path: layout.fingerprint(entry, sha256) for entry, sha256 in members},
    )
    content = (json.dumps(dict(manifest), indent=2) + "\n").encode()
    check = f"{hashlib.sha256(content).hexdigest()}\n".encode()
    return [file_entry(layout.MANIFEST, content), file_entry(layout.MANIFEST_HASH, check)]


def _write(workspace: Workspace, entries: Sequence[Entry], output: Path) -> tuple[int, str]:
    """Write the archive, and return its size and sha256."""
    size, digest = 0, hashlib.sha256()
    total = sum(entry.size for entry in entries)
    with workspace.task(f"write {output}", total) as advance, atomic_writer(output) as stream:
        for chunk in tar_chunks(entries):
            size += stream.write(chunk)
            digest.update(chunk)
            advance(len(chunk))
    return size, digest.hexdigest()
