"""Locks one wheel for each Python package."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from stackbuild.compat.facts import Facts
from stackbuild.compat.needs import distribution_of, supply_of, wanted_by
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import Fault, Finding, error, warning
from stackbuild.lock import uv
from stackbuild.lock.failures import index_unreachable
from stackbuild.lock.uv import Target
from stackbuild.lock.vendor_wheel import lock_vendor_wheel, write_stand_in
from stackbuild.stack.loader import StackFile
from stackbuild.stack.values import is_local_wheel, project_of
from stackbuild.store.downloads import CONNECTIONS
from stackbuild.store.http import FetchFailed
from stackbuild.store.locked_file import LockedFile, Source
from stackbuild.store.unhashed import take_in
from stackbuild.store.workspace import Workspace

_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def tag_ranks(target: Target) -> dict[tags.Tag, int]:
    """The tags that the target can install; a lower rank is a better fit."""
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


class WheelResolver:
    def __init__(self, workspace: Workspace, file: StackFile, facts: Facts, target: Target) -> None:
        self.findings: list[Finding] = []
        self._later_days: dict[str, str] = {}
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
        name, version = distribution_of(stack, self._facts), stack.framework.version
        supply = supply_of(stack, self._facts)
        has_own_wheel = name in local or any(r.url for _, r in stack.packages.requirements(name))
        label = f"resolve wheels for {self._target.platform}"
        with self._workspace.task(label), self._workspace.cache.scratch() as scratch:
            vendor_url = supply.url if supply and not has_own_wheel else None
            if supply and vendor_url:
                local[name] = str(write_stand_in(scratch, name, version, supply))
            # A resolved package can have undeclared needs of its own.
            while (wanted.pip, wanted.constraints) not in asked:
                asked.add((wanted.pip, wanted.constraints))
                requirements = [text for text in wanted.pip if not is_local_wheel(text)]
                requirements += [
                    f"{project} @ {self._uri(path)}" for project, path in local.items()
                ]
                packages = self._resolve(requirements, wanted.constraints, preferred)
                versions = {package["name"]: package["version"] for package in packages}
                wanted = wanted_by(stack, self._facts, versions)

            def lock(package: dict[str, Any]) -> LockedFile:
                if vendor_url and package["name"] == name:
                    return lock_vendor_wheel(
                        self._workspace, name, version, vendor_url, self._target
                    )
                if package["name"] in local:
                    return self._lock_local(package, local[package["name"]])
                return self._lock_remote(package, pins)

            files = self._workspace.map(lock, packages, CONNECTIONS)
        return tuple(sorted(files, key=lambda file: file.name))

    def _resolve(
        self, requirements: Sequence[str], constraints: Sequence[str], pins: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        """Where `as_of` leaves a package with no wheel, it gets the first one that came after."""
        as_of, later = self._file.stack.as_of, self._later_days
        while True:
            try:
                return uv.resolve(
                    self._workspace,
                    self._target,
                    requirements,
                    constraints,
                    pins,
                    as_of,
                    later,
                    self._locate,
                )
            except uv.NoWheel as failure:
                name = failure.project
                day = (
                    self._first_wheel_after(name, as_of)
                    if as_of and name and name not in later
                    else None
                )
                if not day:
                    raise
                later[name] = day
                message = f"{name} had no wheel for {self._target.platform} by {as_of}"
                message += f", so it is taken as of {day}"
                fix = "to keep the older version, build its wheel and name it in packages.pip"
                self.findings.append(
                    warning("newer-than-as-of", message, fix, self._file.where("as_of"))
                )

    def _first_wheel_after(self, project: str, day: str) -> str | None:
        days = []
        for listing in self._workspace.sources.listings(project):
            for offer in () if isinstance(listing, FetchFailed) else listing[1]:
                with suppress(InvalidWheelFilename, InvalidVersion):
                    _, version, _, offered = parse_wheel_filename(offer.filename)
                    is_usable = not (offer.is_yanked or version.is_prerelease)
                    if offer.upload_time and is_usable and not offered.isdisjoint(self._ranks):
                        days.append(offer.upload_time.date().isoformat())
        return min((later for later in days if later > day), default=None)

    def _locate(self, complaint: str) -> str:
        file = self._file
        if "exclude-newer" in complaint:
            return file.where("as_of")
        words = set(re.findall(r"\w[\w-]*", complaint))
        for index, text in enumerate(file.stack.packages.pip):
            if project_of(text) in words:
                return file.where("packages", "pip", index)
        return file.where("framework", "version")

    def _uri(self, path: str) -> str:
        return Path(os.path.abspath(self._file.folder / path)).as_uri()

    def _local_wheels(self) -> dict[str, str]:
        """A stack may name a wheel for each platform; this gives the target's."""
        by_project: dict[str, list[str]] = {}
        for path in filter(is_local_wheel, self._file.stack.packages.pip):
            by_project.setdefault(project_of(path), []).append(path)
        return {name: self._best(name, paths) for name, paths in by_project.items()}

    def _best(self, project: str, paths: list[str]) -> str:
        stack = self._file.stack
        any_is_for = self._facts.framework(stack.framework.name).any_wheel_is_for
        is_framework = project == distribution_of(stack, self._facts)
        wrong_any = is_framework and any_is_for not in (None, str(self._target.platform))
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
                sha256, size = take_in(self._workspace, url)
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
