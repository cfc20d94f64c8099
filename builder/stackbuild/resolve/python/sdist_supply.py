"""Gives uv the packages that have no wheel, each as a metadata-only wheel made from its sdist."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from pydantic import ValidationError

from stackbuild.archive_errors import reading
from stackbuild.cache.source_archives import pack_directory, sha256_of_local
from stackbuild.fetch.git import fetch_commit
from stackbuild.findings import BadInput, Fault, error
from stackbuild.lockfile.locked_file import LockedFile, Source
from stackbuild.resolve.python.metadata_wheels import metadata_of, write_metadata_wheel
from stackbuild.resolve.python.releases import IndexRelease
from stackbuild.resolve.python.sdist import SdistInfo, read_sdist
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.stack.file import StackFile
from stackbuild.stack.git_url import GitUrl
from stackbuild.workspace import Workspace

# How many releases of one package are downloaded in search of a compatible one.
MAX_SDISTS = 8


@dataclass(frozen=True)
class Sdist:
    """A locked source archive, with the metadata-only wheel that represents it to uv."""

    archive: LockedFile
    info: SdistInfo
    metadata_wheel: Path
    # Whether the release has wheels, though none for this target.
    has_other_wheels: bool = False


class SdistSupply:
    """The sdists that uv can choose from. Their metadata-only wheels are in `directory`."""

    def __init__(
        self, workspace: Workspace, file: StackFile, files: WheelFiles, directory: Path
    ) -> None:
        self.directory = directory
        self.sdists: dict[tuple[str, str], Sdist] = {}
        self._workspace = workspace
        self._file = file
        self._files = files

    def add_local(self, text: str) -> Sdist:
        """Add the source archive or directory at the path `text`, relative to the stack file."""
        path = self._file.directory / text
        if path.is_dir():
            path = pack_directory(self._workspace.cache, path)
        return self._add_file(path, "local", text, sha256_of_local(path))

    def add_url(self, requirement: Requirement, where: str) -> Sdist:
        """Download and add the source archive that a `name @ URL` requirement names."""
        assert requirement.url
        url = requirement.url.partition("#")[0]
        sha256, _ = self._files.hash_and_size(url, None, None)
        sdist = self._add_file(self._workspace.cache.blob_path(sha256), "url", url, sha256)
        _check_name(sdist.info, canonicalize_name(requirement.name), url, where)
        return sdist

    def add_repository(
        self, repository: GitUrl, name: str | None, pins: Collection[LockedFile], where: str
    ) -> Sdist:
        """Add the package in a git repository, at its commit in `pins` if it has one there."""
        asked = (repository.url, repository.ref, repository.subdirectory)
        archive = next(
            (pin for pin in pins if (pin.file, pin.ref, pin.subdirectory) == asked), None
        )
        archive = archive or self._lock_repository(repository, where)
        info = _read_repository(self._files.contents.downloads.get(archive), repository)
        _check_name(info, name or info.name, str(repository), where)
        return self._add(archive, info, False)

    def _lock_repository(self, repository: GitUrl, where: str) -> LockedFile:
        fetched = fetch_commit(self._workspace, repository, where)
        info = _read_repository(fetched.path, repository)
        if info.takes_version_from_git:
            fetched = fetch_commit(self._workspace, repository, where, with_history=True)
        return LockedFile(
            name=info.name,
            version=fetched.tagged_version or info.version,
            source="git",
            file=repository.url,
            sha256=fetched.path.name,
            size=fetched.path.stat().st_size,
            commit=fetched.commit,
            ref=repository.ref,
            subdirectory=repository.subdirectory,
            is_version_estimated=info.is_version_estimated or None,
        )

    def add_from_index(
        self, project: str, releases: Mapping[Version, IndexRelease], pins: Collection[LockedFile]
    ) -> bool:
        """Add the sdist of one more of `releases`, and return whether that worked.

        The pinned release is preferred, then the newest.
        """
        if sum(name == project for name, _ in self.sdists) >= MAX_SDISTS:
            return False
        pinned = {pin.version for pin in pins if pin.name == project}
        found = [
            (str(version) in pinned, version, release.sdist, release.has_wheels)
            for version, release in releases.items()
            if release.sdist and not release.fits and (project, str(version)) not in self.sdists
        ]
        if not found:
            return False
        _, version, package, has_wheels = max(found, key=lambda one: one[:2])
        sha256, size = self._files.hash_and_size(
            package.url, package.digests.get("sha256"), package.size
        )
        archive = LockedFile(
            name=project,
            version=str(version),
            source="pypi",
            file=package.filename,
            sha256=sha256,
            size=size,
            index=self._files.owners.name_of_index(project),
        )
        try:
            with reading(archive.filename):
                info = read_sdist(self._files.contents.downloads.get(archive))
        except BadInput:
            return False
        if info.stub_for:
            message = (
                f"{archive.filename} is a stub that downloads the real wheel while it is built, "
            )
            message += "but builds have no network"
            index = f"{{url: {info.stub_for}, packages: [{project}], explicit: true}}"
            fix = f"take the wheel from its own index: `indexes: {{vendor: {index}}}`"
            raise Fault(error("no-wheel", message, fix, self._file.where("packages", "pip")))
        if "rust" in info.languages:
            # Cargo would need a network.
            return False
        self._add(archive, info, has_wheels)
        return True

    def _add_file(self, path: Path, source: Source, file: str, sha256: str) -> Sdist:
        with reading(file, "make an sdist of it with `python -m build --sdist`, and name that"):
            info = read_sdist(path)
        name, version, size = info.name, info.version, path.stat().st_size
        try:
            archive = LockedFile(
                name=name,
                version=version,
                source=source,
                file=file,
                sha256=sha256,
                size=size,
                is_version_estimated=info.is_version_estimated or None,
            )
        except ValidationError as cause:
            fix = "rename it, with only letters, digits and . _ + -"
            message = f"{file} has unsupported characters in its name"
            raise BadInput(error("invalid-value", message, fix)) from cause
        return self._add(archive, info, False)

    def _add(self, archive: LockedFile, info: SdistInfo, has_other_wheels: bool) -> Sdist:
        name, version = archive.name, archive.version
        metadata = metadata_of(name, version, info.requires)
        metadata_wheel = write_metadata_wheel(self.directory, name, version, metadata)
        sdist = self.sdists[name, version] = Sdist(archive, info, metadata_wheel, has_other_wheels)
        return sdist


def _read_repository(archive: Path, repository: GitUrl) -> SdistInfo:
    with reading(str(repository), "check the address, and its #subdirectory= if it needs one"):
        return read_sdist(archive, repository.subdirectory)


def _check_name(info: SdistInfo, name: str, address: str, where: str) -> None:
    if info.name != name:
        message = f"{address} contains {info.name}, not {name}"
        raise BadInput(error("invalid-value", message, "correct the name", where))
