"""Opens a bundle: its locked files become cache blobs, and the rest is unpacked in the cache."""

from __future__ import annotations

import hashlib
import json
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from packaging.version import Version
from pydantic import ValidationError

from stackbuild import __version__
from stackbuild.accelerators.registry import stack_model
from stackbuild.archive_errors import reading
from stackbuild.bundle import format as layout
from stackbuild.bundle.format import BundleManifest
from stackbuild.cache.directory import holding
from stackbuild.fileio import remove_tree, sha256_of_file, sha256_of_json
from stackbuild.findings import BadInput, error
from stackbuild.oci.entries import Entry, Kind, file_entry, plain_mode, read_tar
from stackbuild.oci.limits import BadArchive
from stackbuild.oci.rootfs import Unpacker
from stackbuild.outputs import Output, kind_of
from stackbuild.workspace import Workspace

_MAX_MANIFEST_BYTES = 256 << 20
# A copy of the stack whose paths point to the unpacked inputs. It has the same stem as stack.lock,
# so that file is its lock.
_RELOCATED = "stack.yml"


@dataclass(frozen=True)
class OpenBundle:
    """A bundle that has been verified and unpacked into `directory`."""

    path: Path
    manifest: BundleManifest
    directory: Path

    @property
    def stack_file(self) -> Path:
        """The stack file whose paths point to the unpacked inputs."""
        return self.directory / _RELOCATED

    @property
    def stack_data(self) -> dict[str, Any]:
        """The stack with its original paths, as the image records it."""
        return dict(yaml.safe_load((self.directory / layout.STACK).read_bytes()))


def is_bundle(path: Path) -> bool:
    """Return whether `path` is a bundle, judging by its content and not by its name."""
    return kind_of(path) is Output.BUNDLE


def opened_stack(workspace: Workspace, reference: str | Path) -> str | Path:
    """Unpack a bundle and return its stack file. Return any other reference unchanged.

    Use that file only for `check_stack`. Its paths differ from those that the image records, so to
    get a plan or a build id, pass the bundle itself to `plans_for`.
    """
    bundle = open_bundle(workspace, reference)
    return bundle.stack_file if bundle else reference


def open_bundle(workspace: Workspace, reference: str | Path) -> OpenBundle | None:
    """Verify a bundle and unpack it into the cache. Return None if `reference` is not a bundle.

    A bundle that is unchanged since it was last opened is not unpacked again.
    """
    path, cache = Path(reference), workspace.cache
    if not is_bundle(path):
        return None
    fix = "copy it again, or create it again with `stackbuild bundle`"
    with reading(f"the bundle {path}", fix), path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if status.st_size < tarfile.BLOCKSIZE:
            raise BadArchive("it is truncated")
        entries = read_tar(stream, status.st_size)
        manifest, manifest_hash = _read_manifest(entries, path)
        # What is unpacked has the relocated stack, which differs between releases.
        key = sha256_of_json([manifest_hash, __version__])
        bundle = OpenBundle(path, manifest, cache.directory("bundles") / key)
        if cache.recall("bundles", key) == stamp and _is_unpacked(workspace, bundle):
            return bundle
        with cache.scratch() as scratch:
            staged = replace(bundle, directory=scratch / "bundle")
            _unpack(workspace, entries, staged, status.st_size)
            with holding(bundle.directory.parent):
                # Keep an intact copy, because another build may be reading it.
                if not _is_unpacked(workspace, bundle):
                    remove_tree(bundle.directory)
                    staged.directory.rename(bundle.directory)
        cache.remember("bundles", key, stamp)
    return bundle


def _read_manifest(entries: Iterator[Entry], path: Path) -> tuple[BundleManifest, str]:
    """Read and verify the manifest. Return it with its sha256."""

    def member(name: str) -> bytes:
        entry = next(entries, None)
        if not entry or entry.path != name or entry.size > _MAX_MANIFEST_BYTES:
            raise BadArchive(f"it is truncated or damaged at {name}")
        return entry.read(_MAX_MANIFEST_BYTES)

    content = member(layout.MANIFEST)
    try:
        data = json.loads(content)
        is_newer = data["format"] > layout.BUNDLE_FORMAT
    except (ValueError, LookupError, TypeError, RecursionError) as cause:
        raise BadArchive("its manifest is damaged") from cause
    if is_newer:
        message = (
            f"the bundle has format {data['format']}, "
            f"but stackbuild {__version__} only reads formats up to {layout.BUNDLE_FORMAT}"
        )
        raise BadInput(error("bad-archive", message, "upgrade stackbuild", str(path)))
    key = hashlib.sha256(content).hexdigest()
    if member(layout.MANIFEST_HASH) != f"{key}\n".encode():
        raise BadArchive("its manifest is damaged")
    try:
        return BundleManifest.model_validate(data), key
    except ValidationError as cause:
        raise BadArchive(f"its manifest is damaged: {cause.errors()[0]['msg']}") from cause


def _unpack(workspace: Workspace, entries: Iterator[Entry], bundle: OpenBundle, size: int) -> None:
    expected = dict(bundle.manifest.members)
    unpacker = Unpacker(bundle.directory)
    blob = bundle.directory.with_name("blob")
    with workspace.task(f"unpack {bundle.path.name}", size) as advance:

        def hashed(entry: Entry, digest: hashlib._Hash) -> Iterator[bytes]:
            for chunk in entry.chunks():
                digest.update(chunk)
                advance(len(chunk))
                yield chunk

        for entry in entries:
            if entry.path not in expected or entry.kind is Kind.HARDLINK:
                raise BadArchive(f"its manifest does not list {entry.path}")
            mark, digest = expected.pop(entry.path), hashlib.sha256()
            content, is_blob = hashed(entry, digest), entry.path.startswith(layout.BLOBS)
            if is_blob:
                with blob.open("wb") as stream:
                    stream.writelines(content)
            else:
                unpacker.apply([replace(entry, content=content, mode=plain_mode(entry.mode))])
            if layout.fingerprint(entry, digest.hexdigest()) != mark:
                raise BadArchive(f"{entry.path} is damaged: it does not match the manifest")
            if is_blob:
                workspace.cache.add_blob(blob, digest.hexdigest())
    if expected:
        raise BadArchive(f"it is truncated or damaged at {next(iter(expected))}")
    unpacker.apply(_relocated(bundle))


def _relocated(bundle: OpenBundle) -> Iterator[Entry]:
    try:
        stack = stack_model().model_validate(bundle.stack_data)
    except (ValueError, TypeError, RecursionError, yaml.YAMLError) as cause:
        writer = f"stackbuild {bundle.manifest.stackbuild}"
        raise BadArchive(f"this release cannot read its stack, which {writer} wrote") from cause
    data = stack.model_copy(update={"extends": None}).as_data()
    for named in layout.inputs_named(stack):
        if named.key == "files":
            # The bundle has only the files that the entry selected.
            entry = data["files"][named.index]
            kept = {key: entry[key] for key in ("to", "mode") if key in entry}
            data["files"][named.index] = {"from": named.place, **kept}
        elif named.key == "facts":
            data["facts"][named.index] = named.place
        elif named.key == "project":
            data["project"]["path"] = named.place
            data["project"].pop("ignore", None)
        else:
            data["packages"]["pip"][named.index] = named.place
            # `check` only needs the path to exist. The content is a locked file, so it is a blob.
            yield file_entry(named.place, b"")
    if Version(bundle.manifest.stackbuild) < Version("0.4"):
        reason = "the release that wrote the bundle accepted it"
        data["waive"] = {"dead-link": reason, "secret": reason, **data.get("waive", {})}
    yield file_entry(_RELOCATED, yaml.safe_dump(data, sort_keys=False, width=1000).encode())


def _is_unpacked(workspace: Workspace, bundle: OpenBundle) -> bool:
    def is_intact(member: str, mark: str) -> bool:
        path, sha256 = bundle.directory / member, mark.removeprefix(layout.FILE)
        if member.startswith(layout.BLOBS):
            return workspace.cache.has_blob(sha256)
        if mark.startswith(layout.FILE):
            return path.is_file() and sha256_of_file(path) == sha256
        return os.path.lexists(path)

    members = bundle.manifest.members
    return bundle.stack_file.is_file() and all(is_intact(*member) for member in members.items())
