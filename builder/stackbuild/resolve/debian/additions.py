"""Locks the packages to install on a base image, against those that it holds."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding
from stackbuild.lockfile.locked_file import LockedFile, Source
from stackbuild.lockfile.model import DebianLock
from stackbuild.platforms import AMD64, Platform
from stackbuild.resolve.base_contents import BaseContents
from stackbuild.resolve.debian.index import Suite
from stackbuild.resolve.debian.packages import PackageIndex, Relation
from stackbuild.resolve.debian.resolver import DebianResolver, tomorrow
from stackbuild.resolve.debian.solver import stages


def suites_of(contents: BaseContents, platform: Platform, facts: Facts) -> list[Suite]:
    """None for a system whose archive is not known. Images have updates, so those are read too."""
    distribution, codename = contents.release.get("ID"), contents.release.get("VERSION_CODENAME")
    if not codename or not contents.installed or distribution not in ("debian", "ubuntu"):
        return []
    day, keys = tomorrow(), tuple(contents.archive_keys)
    if distribution == "ubuntu":
        source: Source = "ubuntu" if platform == AMD64 else "ubuntu-ports"
        names = (codename + pocket for pocket in ("", "-updates", "-security"))
        return [Suite(source, name, day, ("main", "universe"), keys) for name in names]
    known = next((base for base in facts.bases if base.codename == codename), None)
    suites = [Suite("debian", codename, known.frozen if known else day, keys=keys)]
    if not known or known.has_security_updates:
        suites.append(Suite("debian-security", f"{codename}-security", day, keys=keys))
    return suites


def lacking(contents: BaseContents, names: Sequence[str]) -> list[str]:
    held = PackageIndex()
    held.add(contents.installed, "local")

    def is_held(text: str) -> bool:
        name, _, version = text.partition("=")
        offers = (*held.by_name.get(name, ()), *held.providers.get(name, ()))
        return any(one.meets(Relation(name, "=" * bool(version), version)) for one in offers)

    return [name for name in names if not is_held(name)]


class AdditionsResolver(DebianResolver):
    def solve_on(
        self,
        installed: str,
        suites: Sequence[Suite],
        names: Sequence[str],
        previous: DebianLock | None,
        pins: Collection[LockedFile],
    ) -> tuple[DebianLock, list[Finding]]:
        """What the base holds is upgraded only where a new package needs that."""
        available = self._available
        available.add(installed, "local")
        held = {name: found[0].version for name, found in available.by_name.items()}
        findings = [finding for suite in suites for finding in self._read(suite)]
        if previous:
            self._add_superseded(pins, previous.snapshot)
        # An upgrade that an earlier lock needed is not kept for its own sake.
        kept = {pin.name: pin.version for pin in pins} | held
        chosen = self._choose([*sorted(names), *sorted(held)], kept)
        new = {name: one for name, one in chosen.items() if held.get(name) != one.version}
        return self._lock(new, stages(available, new, essential=()), previous, ()), findings
