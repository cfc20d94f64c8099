"""Locks a Debian base for one platform."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from stackbuild.compat.facts import Base
from stackbuild.findings import Fault, Finding, StackbuildError, error, nearest, warning
from stackbuild.lock.debian.index import fetch_index
from stackbuild.lock.debian.packages import Catalogue, Relation
from stackbuild.lock.debian.solver import Unsolvable, solve, stages
from stackbuild.lock.lockfile import DebianLock, LockedDeb
from stackbuild.packages.damage import reading
from stackbuild.packages.deb import deb_control
from stackbuild.platforms import Platform
from stackbuild.store.downloads import Downloads
from stackbuild.store.locked_file import LockedFile, Source
from stackbuild.store.workspace import Workspace

_TOOLS = ("fakeroot", "libfakeroot")


class DebianResolver:
    def __init__(self, workspace: Workspace, base: Base, platform: Platform, where: str) -> None:
        self.findings: list[Finding] = []
        self._workspace = workspace
        self._base = base
        self._platform = platform
        self._where = where
        self._catalogue = Catalogue()

    def solve(
        self,
        names: Sequence[str],
        *,
        security_updates: bool,
        previous: DebianLock | None = None,
        pins: Collection[LockedFile] = (),
    ) -> DebianLock:
        base, catalogue = self._base, self._catalogue
        signed_on = self._read("debian", base.codename, base.frozen)
        if security_updates and base.has_security_updates:
            tomorrow = datetime.date.today() + datetime.timedelta(days=1)
            suite = f"{base.codename}-security"
            signed_on = max(signed_on, self._read("debian-security", suite, tomorrow.isoformat()))
        else:
            pins = [pin for pin in pins if pin.source == "debian"]
        if previous:
            self._add_superseded(pins, previous.snapshot)

        wanted = [self._relation(name) for name in (*sorted(names), *sorted(catalogue.essential))]
        try:
            chosen = solve(catalogue, wanted, {pin.name: pin.version for pin in pins})
        except Unsolvable as failure:
            message = f"Debian's packages cannot be resolved for {self._platform}: {failure}"
            fix = "correct packages.apt"
            raise Fault(error("unresolvable", message, fix, self._where)) from failure
        stage = stages(catalogue, chosen)
        packages = tuple(
            LockedDeb(**chosen[name].locked().model_dump(), stage=stage[name])
            for name in sorted(chosen)
        )
        if previous and previous.packages == packages:
            return previous
        return DebianLock(
            snapshot=(signed_on + datetime.timedelta(days=1)).isoformat(),
            packages=packages,
            tools=tuple(catalogue.by_name[self._relation(n).name][0].locked() for n in _TOOLS),
        )

    def _read(self, source: Source, suite: str, day: str) -> datetime.date:
        index = fetch_index(self._workspace, source, suite, self._platform.arch, day)
        if index.is_expired:
            message = f"the mirror's index of {suite} dates from {index.signed_on} and has expired"
            fix = "use a mirror that is kept current, or newer updates will be missing"
            self.findings.append(warning("stale-index", message, fix))
        self._catalogue.add(index.text, source)
        return index.signed_on

    def _relation(self, text: str) -> Relation:
        name, _, version = text.partition("=")
        catalogue = self._catalogue
        if name not in catalogue.by_name and name not in catalogue.providers:
            guess = nearest(name, (known for known in catalogue.by_name if known[0] == name[0]))
            fix = f"did you mean {guess}?" if guess else "name a package of Debian's main component"
            message = f"{self._base.name} has no package {name} for {self._platform}"
            raise Fault(error("unresolvable", message, fix, self._where))
        return Relation(name, "=", version) if version else Relation(name)

    def _add_superseded(self, pins: Collection[LockedFile], day: str) -> None:
        """An index lists only the newest update. An older pin's .deb says what it depends on."""
        downloads = Downloads(self._workspace, Path(), day)
        for pin in pins:
            if any(p.version == pin.version for p in self._catalogue.by_name.get(pin.name, [])):
                continue
            with suppress(StackbuildError), reading(pin.filename):
                control = deb_control(downloads.get(pin)).strip()
                where = f"Filename: {pin.file}\nSHA256: {pin.sha256}\nSize: {pin.size}"
                self._catalogue.add(f"{control}\n{where}", pin.source)
