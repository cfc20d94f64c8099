"""Picks one file for each resolved Python package, with its hash and size."""

from __future__ import annotations

import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import parse_wheel_filename

from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of
from stackbuild.fetch.unhashed import download_and_hash
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import Fault, error
from stackbuild.lockfile.locked_file import LockedFile, Source
from stackbuild.net.http import FetchFailed
from stackbuild.packages.python_target import Target
from stackbuild.resolve.failures import index_unreachable
from stackbuild.resolve.python.contents_reader import ContentsReader
from stackbuild.resolve.python.index_owners import IndexOwners
from stackbuild.stack.pip_entries import is_local_wheel, project_of
from stackbuild.workspace import Workspace

_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def tag_ranks(target: Target) -> dict[tags.Tag, int]:
    """Rank the wheel tags that the target can install. A lower rank is a better match."""
    major, minor = map(int, target.python.split(".")[:2])
    systems: list[str] = []
    for glibc in range(int(target.glibc.split(".")[1]), 4, -1):
        systems += filter(None, (f"manylinux_2_{glibc}", _LEGACY_MANYLINUX.get(glibc)))
    platforms = [f"{system}_{target.platform.machine}" for system in (*systems, "linux")]
    interpreter, abi = target.tags
    ordered = (
        *tags.cpython_tags((major, minor), [abi], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    )
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(ordered))}


class WheelFiles:
    """Chooses and locks wheel files for one target."""

    def __init__(self, workspace: Workspace, checked: CheckedStack, target: Target) -> None:
        self.target = target
        self.ranks = tag_ranks(target)
        self.contents = ContentsReader(workspace, checked.file)
        self.owners = IndexOwners(workspace, checked.file)
        self._workspace = workspace
        self._checked = checked
        self._file = checked.file
        self._hashes_and_sizes: dict[str, tuple[str, int]] = {}

    def local_wheels(self) -> dict[str, str]:
        """Return the path of the target's wheel for each package with local wheels.

        A stack may name one wheel for each platform.
        """
        by_project: dict[str, list[str]] = {}
        for path in filter(is_local_wheel, self._file.stack.packages.pip):
            by_project.setdefault(project_of(path), []).append(path)
        return {name: self.best(name, paths) for name, paths in by_project.items()}

    def best(self, project: str, paths: list[str]) -> str:
        """Return the best wheel in `paths` for the target. Raises `Fault` if none matches."""
        stack = self._file.stack
        any_is_for = self._checked.facts.framework(stack.framework.name).any_wheel_is_for
        is_framework = project == distribution_of(self._checked)
        wrong_any = is_framework and any_is_for not in (None, str(self.target.platform))
        ranked = []
        for path in paths:
            _, _, build, wheel_tags = parse_wheel_filename(posixpath.basename(path))
            usable = [t for t in wheel_tags if not (wrong_any and t.platform == "any")]
            if ranks := [self.ranks[tag] for tag in usable if tag in self.ranks]:
                ranked.append((-min(ranks), build, path))
        if not ranked:
            target = self.target
            message = f"{project} has no wheel for Python {target.python} on {target.platform}"
            detail = "\n".join(
                f"{path} is for another CPU architecture or Python version" for path in paths
            )
            fix = "name a compatible wheel, or remove that platform"
            raise Fault(
                error("no-wheel", message, fix, self._file.where("packages", "pip"), detail)
            )
        return max(ranked)[2]

    def lock_local(self, package: dict[str, Any], text: str) -> LockedFile:
        """Lock the wheel at the path `text` for a `package` of uv's pylock.toml."""
        path = self._file.directory / text
        return _locked(package, "local", text, sha256_of_file(path), path.stat().st_size)

    def lock_remote(self, package: dict[str, Any], pins: Collection[LockedFile]) -> LockedFile:
        """Lock a wheel for a `package` of uv's pylock.toml, preferring a pinned file."""
        entries = {
            _filename(entry): entry for entry in package.get("wheels") or [package["archive"]]
        }
        source: Source = "url" if "archive" in package else "pypi"
        index = self.owners.name_of_index(package["name"]) if source == "pypi" else None
        for pin in pins:
            if pin.source == source == "pypi" and pin.index == index and pin.filename in entries:
                return pin
        filename = self.best(package["name"], list(entries))
        entry = entries[filename]
        url = entry.get("url") or Path(entry["path"]).absolute().as_uri()
        sha256, size = self.hash_and_size(
            url, entry.get("hashes", {}).get("sha256"), entry.get("size")
        )
        name = url.partition("#")[0] if source == "url" else filename
        return _locked(package, source, name, sha256, size).model_copy(update={"index": index})

    def hash_and_size(
        self, url: str, sha256: str | None, size: int | None, source: str = "pypi"
    ) -> tuple[str, int]:
        """Return a file's sha256 and size, fetching whichever the index did not give.

        Some indexes leave them out, but a lock must be the same from every mirror.
        """
        if url in self._hashes_and_sizes:
            return self._hashes_and_sizes[url]
        try:
            if sha256 and size is None:
                size = self._size_of(url)
            if not sha256 or size is None:
                sha256, size = download_and_hash(self._workspace, url)
        except FetchFailed as failure:
            raise index_unreachable(source, [str(failure)], self._workspace.http.offline) from None
        self._hashes_and_sizes[url] = sha256, size
        self.contents.known_urls[sha256] = url
        return sha256, size

    def _size_of(self, url: str) -> int | None:
        length = self._workspace.http.request(
            url,
            lambda response: response.headers.get("Content-Length", ""),
            headers=lambda: {"Accept-Encoding": "identity"},
        )
        return int(length) if length.isdecimal() else None


def _filename(entry: dict[str, Any]) -> str:
    place = unquote(urlsplit(entry["url"]).path) if "url" in entry else entry["path"]
    return str(entry.get("name") or posixpath.basename(place))


def _locked(
    package: dict[str, Any], source: Source, file: str, sha256: str, size: int
) -> LockedFile:
    name, version = package["name"], package["version"]
    return LockedFile(
        name=name, version=version, source=source, file=file, sha256=sha256, size=size
    )
