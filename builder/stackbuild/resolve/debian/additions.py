"""Locks the packages to install on a base image, given those that it already has."""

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
from stackbuild.resolve.debian.resolver import DebianResolver
from stackbuild.resolve.debian.solver import stages


def suites_of(contents: BaseContents, platform: Platform, facts: Facts) -> list[Suite]:
    """Return the apt suites for a base image, or an empty list if its archive is unknown.

    The update suites are included, because base images have updates installed.
    """
    distribution, codename = contents.release.get("ID"), contents.release.get("VERSION_CODENAME")
    if not codename or not contents.installed or distribution not in ("debian", "ubuntu"):
        return []
    keys = tuple(contents.archive_keys)
    if distribution == "ubuntu":
        source: Source = "ubuntu" if platform == AMD64 else "ubuntu-ports"
        names = (codename + pocket for pocket in ("", "-updates", "-security"))
        return [Suite(source, name, components=("main", "universe"), keys=keys) for name in names]
    known = next((base for base in facts.bases if base.codename == codename), None)
    suites = [Suite("debian", codename, known.frozen if known else None, keys=keys)]
    if not known or known.has_security_updates:
        suites.append(Suite("debian-security", f"{codename}-security", keys=keys))
    return suites


def missing_packages(contents: BaseContents, names: Sequence[str]) -> list[str]:
    """Return those of `names` (each `name` or `name=version`) that the image lacks."""
    present = PackageIndex()
    present.add(contents.installed, "local")

    def is_installed(text: str) -> bool:
        name, _, version = text.partition("=")
        candidates = (*present.by_name.get(name, ()), *present.providers.get(name, ()))
        relation = Relation(name, "=", version) if version else Relation(name)
        return any(one.meets(relation) for one in candidates)

    return [name for name in names if not is_installed(name)]


class AdditionsResolver(DebianResolver):
    """Resolves the apt packages to add to a Debian or Ubuntu base image."""

    def solve_on(
        self,
        installed: str,
        suites: Sequence[Suite],
        names: Sequence[str],
        previous: DebianLock | None,
        pins: Collection[LockedFile],
    ) -> tuple[DebianLock, list[Finding]]:
        """Lock `names` on top of the `installed` packages, given as dpkg's status stanzas.

        An installed package is upgraded only if a new package requires it.
        """
        available = self._available
        available.add(installed, "local")
        present = {name: found[0].version for name, found in available.by_name.items()}
        findings = [finding for suite in suites for finding in self._read(suite)]
        if previous:
            self._add_superseded(pins, previous.snapshot)
        # Installed versions override the pins, so an upgrade that is no longer needed is dropped.
        kept = {pin.name: pin.version for pin in pins} | present
        chosen = self._choose([*sorted(names), *sorted(present)], kept)
        new = {name: one for name, one in chosen.items() if present.get(name) != one.version}
        return self._lock(new, stages(available, new, essential=()), previous, ()), findings
