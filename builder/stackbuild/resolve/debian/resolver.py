"""Locks a Debian base for one platform."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stackbuild.archive_errors import reading
from stackbuild.facts.tables import Base
from stackbuild.fetch.downloads import Downloads
from stackbuild.findings import Fault, Finding, StackbuildError, error, nearest, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import SYSTEM_LIBRARIES, DebianLock, LockedDeb
from stackbuild.packages.deb import deb_control
from stackbuild.platforms import Platform
from stackbuild.resolve.debian.index import Suite, fetch_index
from stackbuild.resolve.debian.packages import PackageIndex, Relation
from stackbuild.resolve.debian.solver import Chosen, Unsolvable, solve, stages
from stackbuild.workspace import Workspace

_TOOLS = ("fakeroot", "libfakeroot")


class DebianResolver:
    """Resolves apt packages from the suites that it has read."""

    def __init__(self, workspace: Workspace, system: str, platform: Platform, where: str) -> None:
        self._workspace = workspace
        self._system = system
        self._platform = platform
        self._where = where
        self._available = PackageIndex()
        self._signed_on = datetime.date.min

    def solve(
        self,
        base: Base,
        names: Sequence[str],
        *,
        security_updates: bool,
        previous: DebianLock | None = None,
        pins: Collection[LockedFile] = (),
    ) -> tuple[DebianLock, list[Finding]]:
        """Lock `names`, Debian's essential packages, and all their dependencies."""
        available = self._available
        findings = self._read(Suite("debian", base.codename, base.frozen))
        if security_updates and base.has_security_updates:
            findings += self._read(Suite("debian-security", f"{base.codename}-security"))
        else:
            pins = [pin for pin in pins if pin.source == "debian"]
        if previous:
            self._add_superseded(pins, previous.snapshot)
        wanted = [*sorted(names), *sorted(available.essential)]
        chosen = self._choose(wanted, {pin.name: pin.version for pin in pins})
        stage = stages(available, chosen, available.essential)
        return self._lock(chosen, stage, previous, _TOOLS), findings

    def solve_tools(self, base: Base) -> DebianLock:
        """Lock only the tools and libraries that a build on a base image needs."""
        self._read(Suite("debian", base.codename, base.frozen))
        libraries = {
            n: found[0] for n in SYSTEM_LIBRARIES if (found := self._available.by_name.get(n))
        }
        return self._lock(libraries, dict.fromkeys(libraries, 0), None, _TOOLS)

    def _choose(self, names: Sequence[str], pins: Mapping[str, str]) -> Chosen:
        try:
            return solve(self._available, [self._relation(name) for name in names], pins)
        except Unsolvable as failure:
            message = (
                f"the packages of {self._system} cannot be resolved for {self._platform}: {failure}"
            )
            fix = "correct packages.apt"
            raise Fault(error("unresolvable", message, fix, self._where)) from failure

    def _lock(
        self,
        chosen: Chosen,
        stage: Mapping[str, int],
        previous: DebianLock | None,
        tools: Sequence[str],
    ) -> DebianLock:
        packages = tuple(
            LockedDeb(**chosen[name].locked().model_dump(), stage=stage[name])
            for name in sorted(chosen)
        )
        if previous and previous.packages == packages:
            return previous
        return DebianLock(
            snapshot=(self._signed_on + datetime.timedelta(days=1)).isoformat(),
            packages=packages,
            tools=tuple(self._available.by_name[self._relation(n).name][0].locked() for n in tools),
        )

    def _read(self, suite: Suite) -> list[Finding]:
        """Add a suite's packages to the candidates. Return a warning if its index has expired."""
        index = fetch_index(self._workspace, suite, self._platform.arch)
        self._available.add(index.text, suite.source)
        self._signed_on = max(self._signed_on, index.signed_on)
        if not index.is_expired:
            return []
        message = f"the mirror's index of {suite.name} dates from {index.signed_on} and has expired"
        fix = "use an up-to-date mirror; this one may lack recent updates"
        return [warning("stale-index", message, fix)]

    def _relation(self, text: str) -> Relation:
        name, _, version = text.partition("=")
        available = self._available
        if name not in available.by_name and name not in available.providers:
            guess = nearest(name, (known for known in available.by_name if known[0] == name[0]))
            fix = (
                f"did you mean {guess}?"
                if guess
                else "name a package from the main component (or Ubuntu's universe)"
            )
            message = f"{self._system} has no package {name} for {self._platform}"
            raise Fault(error("unresolvable", message, fix, self._where))
        return Relation(name, "=", version) if version else Relation(name)

    def _add_superseded(self, pins: Collection[LockedFile], day: str) -> None:
        """Add the pinned versions that the index no longer lists to the candidates.

        An index lists only the newest update, so the dependencies of an older pin are read from its
        .deb.
        """
        downloads = Downloads(self._workspace, Path(), day)
        for pin in pins:
            if any(p.version == pin.version for p in self._available.by_name.get(pin.name, [])):
                continue
            with suppress(StackbuildError), reading(pin.filename):
                control = deb_control(downloads.get(pin)).strip()
                where = f"Filename: {pin.file}\nSHA256: {pin.sha256}\nSize: {pin.size}"
                self._available.add(f"{control}\n{where}", pin.source)
