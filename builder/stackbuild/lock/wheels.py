"""Locks one wheel for each Python package."""

from __future__ import annotations

import hashlib
import os
import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
from packaging import tags
from packaging.utils import canonicalize_name, parse_wheel_filename

from stackbuild.compat.facts import Facts
from stackbuild.compat.needs import wanted_by
from stackbuild.fileio import CHUNK, sha256_of_file
from stackbuild.findings import Fault, error
from stackbuild.lock import uv
from stackbuild.lock.failures import index_unreachable
from stackbuild.lock.uv import Target
from stackbuild.stack.loader import StackFile
from stackbuild.stack.values import is_local_wheel
from stackbuild.store.downloads import CONNECTIONS
from stackbuild.store.http import FetchFailed
from stackbuild.store.locked_file import LockedFile, Source
from stackbuild.store.workspace import Workspace

_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def tag_ranks(target: Target) -> dict[tags.Tag, int]:
    """The tags that the target can install; a lower rank is a better fit."""
    major, minor = map(int, target.python.split(".")[:2])
    systems: list[str] = []
    for glibc in range(int(target.glibc.split(".")[1]), 4, -1):
        systems += filter(None, (f"manylinux_2_{glibc}", _LEGACY_MANYLINUX.get(glibc)))
    platforms = [f"{system}_{target.platform.machine}" for system in (*systems, "linux")]
    interpreter = f"cp{major}{minor}"
    abi = f"{interpreter}m" if minor < 8 else interpreter
    ordered = (
        *tags.cpython_tags((major, minor), [abi], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    )
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(ordered))}


class WheelResolver:
    def __init__(self, workspace: Workspace, file: StackFile, facts: Facts, target: Target) -> None:
        self._workspace = workspace
        self._file = file
        self._facts = facts
        self._target = target
        self._ranks = tag_ranks(target)
        self._where = file.where("packages", "pip")

    def solve(self, pins: Collection[LockedFile]) -> tuple[LockedFile, ...]:
        stack = self._file.stack
        local = self._local_wheels()
        preferred = {pin.name: pin.version for pin in pins}
        wanted = wanted_by(stack, self._facts)
        asked = set()
        with self._workspace.task(f"resolve wheels for {self._target.platform}"):
            # A resolved package can have undeclared needs of its own.
            while (wanted.pip, wanted.constraints) not in asked:
                asked.add((wanted.pip, wanted.constraints))
                requirements = [text for text in wanted.pip if not is_local_wheel(text)]
                requirements += [f"{name} @ {self._uri(path)}" for name, path in local.items()]
                packages = uv.resolve(
                    self._workspace,
                    self._target,
                    requirements,
                    wanted.constraints,
                    preferred,
                    stack.as_of,
                    self._where,
                )
                versions = {package["name"]: package["version"] for package in packages}
                wanted = wanted_by(stack, self._facts, versions)

            def lock(package: dict[str, Any]) -> LockedFile:
                if package["name"] in local:
                    return self._lock_local(package, local[package["name"]])
                return self._lock_remote(package, pins)

            files = self._workspace.map(lock, packages, CONNECTIONS)
        return tuple(sorted(files, key=lambda file: file.name))

    def _uri(self, path: str) -> str:
        return Path(os.path.abspath(self._file.folder / path)).as_uri()

    def _local_wheels(self) -> dict[str, str]:
        """A stack may name a wheel for each platform; this gives the target's."""
        by_project: dict[str, list[str]] = {}
        for path in filter(is_local_wheel, self._file.stack.packages.pip):
            by_project.setdefault(parse_wheel_filename(posixpath.basename(path))[0], []).append(
                path
            )
        return {name: self._best(name, paths) for name, paths in by_project.items()}

    def _best(self, project: str, paths: list[str]) -> str:
        wrong_any = any(
            fact.any_wheel_is_for not in (None, str(self._target.platform))
            for fact in self._facts.frameworks
            if canonicalize_name(fact.distribution) == project
        )
        ranked = []
        for path in paths:
            _, _, build, wheel_tags = parse_wheel_filename(posixpath.basename(path))
            usable = [t for t in wheel_tags if not (wrong_any and t.platform == "any")]
            if ranks := [self._ranks[tag] for tag in usable if tag in self._ranks]:
                ranked.append((-min(ranks), build, path))
        if not ranked:
            target = self._target
            message = f"{project} has no wheel for Python {target.python} on {target.platform}"
            detail = "\n".join(f"{path} is for another processor or Python" for path in paths)
            fix = "name a wheel that fits, or drop that platform"
            raise Fault(error("no-wheel", message, fix, self._where, detail))
        return max(ranked)[2]

    def _lock_local(self, package: dict[str, Any], text: str) -> LockedFile:
        path = self._file.folder / text
        return _locked(package, "local", text, sha256_of_file(path), path.stat().st_size)

    def _lock_remote(self, package: dict[str, Any], pins: Collection[LockedFile]) -> LockedFile:
        offers = {
            _filename(offer): offer for offer in package.get("wheels") or [package["archive"]]
        }
        source: Source = "url" if "archive" in package else "pypi"
        kept = [p for p in pins if p.source == source == "pypi" and p.filename in offers]
        if kept:
            return kept[0]
        filename = self._best(package["name"], list(offers))
        offer = offers[filename]
        url = offer.get("url") or Path(offer["path"]).absolute().as_uri()
        sha256, size = offer.get("hashes", {}).get("sha256"), offer.get("size")
        try:
            # Some mirrors leave these out, and a lock must not depend on its mirror.
            if sha256 and size is None:
                size = self._size_of(url)
            if not sha256 or size is None:
                sha256, size = self._workspace.http.request(url, self._measure)
        except FetchFailed as failure:
            raise index_unreachable("pypi", [str(failure)], self._workspace.http.offline) from None
        name = url.partition("#")[0] if source == "url" else filename
        return _locked(package, source, name, sha256, size)

    def _size_of(self, url: str) -> int | None:
        length = self._workspace.http.request(
            url,
            lambda response: response.headers.get("Content-Length", ""),
            headers=lambda: {"Accept-Encoding": "identity"},
        )
        return int(length) if length.isdecimal() else None

    def _measure(self, response: requests.Response) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with self._workspace.cache.scratch() as scratch:
            with (scratch / "wheel").open("wb") as output:
                for chunk in response.iter_content(CHUNK):
                    self._workspace.cancellation.check()
                    digest.update(chunk)
                    size += output.write(chunk)
            self._workspace.cache.add_blob(scratch / "wheel", digest.hexdigest())
        return digest.hexdigest(), size


def _filename(offer: dict[str, Any]) -> str:
    place = unquote(urlsplit(offer["url"]).path) if "url" in offer else offer["path"]
    return str(offer.get("name") or posixpath.basename(place))


def _locked(
    package: dict[str, Any], source: Source, file: str, sha256: str, size: int
) -> LockedFile:
    name, version = package["name"], package["version"]
    return LockedFile(
        name=name, version=version, source=source, file=file, sha256=sha256, size=size
    )
