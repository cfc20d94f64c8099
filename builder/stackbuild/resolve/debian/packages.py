"""Parses Debian's control data: a Packages index, a Release file, or a .deb's control file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from stackbuild.lockfile.locked_file import LockedFile, Source
from stackbuild.resolve.debian import version
from stackbuild.resolve.failures import index_unreachable

_FIELD = re.compile(r"^([^\s:]+):[ \t]*(.*(?:\n[ \t].*)*)", re.MULTILINE)
_RELATION = re.compile(r"\s*([^\s:(]+)(?::\w+)?\s*(?:\(\s*(<<|<=|=|>=|>>)\s*([^\s)]+)\s*\))?")
_KEY_FIELD = re.compile(r"\n(Package|Provides|Essential): *(.*)")


@dataclass(frozen=True)
class Relation:
    """A package name with an optional version bound, such as `libc6 (>= 2.34)`."""

    name: str
    operator: str = ""
    bound: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.operator} {self.bound})" if self.operator else self.name

    def allows(self, candidate: str) -> bool:
        """Return whether the version `candidate` meets the bound.

        An empty `candidate` is a virtual package with no version, which meets no bound.
        """
        if not self.operator:
            return True
        return bool(candidate) and version.satisfies(candidate, self.operator, self.bound)


Alternatives = tuple[Relation, ...]


def parse_fields(stanza: str) -> dict[str, str]:
    return {name: value.strip() for name, value in _FIELD.findall(stanza)}


def parse_relations(text: str) -> list[Alternatives]:
    """Parse a field such as Depends into its groups of alternatives."""
    groups = (map(_RELATION.match, group.split("|")) for group in text.split(","))
    parsed = (tuple(Relation(*match.groups("")) for match in group if match) for group in groups)
    return [alternatives for alternatives in parsed if alternatives]


class DebianPackage:
    """One package of an index.

    Its stanza is parsed on first use, since an index has some 60,000 of them.
    """

    def __init__(self, stanza: str, source: Source) -> None:
        self._stanza = stanza
        self.source = source

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @cached_property
    def fields(self) -> dict[str, str]:
        return parse_fields(self._stanza)

    @property
    def name(self) -> str:
        return self.fields["Package"]

    @property
    def version(self) -> str:
        return self.fields.get("Version", "0")

    @cached_property
    def provides(self) -> list[Relation]:
        return [group[0] for group in self.relations("Provides")]

    def relations(self, *fields: str) -> list[Alternatives]:
        return [group for name in fields for group in parse_relations(self.fields.get(name, ""))]

    def meets(self, relation: Relation) -> bool:
        """Return whether this package, or a name that it provides, satisfies `relation`."""
        if self.name == relation.name and relation.allows(self.version):
            return True
        return any(p.name == relation.name and relation.allows(p.bound) for p in self.provides)

    def locked(self) -> LockedFile:
        """Return the package's lock entry. Raises `Unavailable` if its stanza is not valid."""
        try:
            return LockedFile(
                name=self.name,
                version=self.version,
                source=self.source,
                file=self.fields["Filename"],
                sha256=self.fields["SHA256"],
                size=int(self.fields["Size"]),
            )
        except (KeyError, ValueError) as cause:
            reason = (
                f"its entry for {str(self)[:200]} has no valid name, version, file, hash or size"
            )
            raise index_unreachable(self.source, [reason], offline=False) from cause


class PackageIndex:
    """The packages of one or more indexes, by their names and by the names they provide."""

    def __init__(self) -> None:
        self.by_name: dict[str, list[DebianPackage]] = {}
        self.providers: dict[str, list[DebianPackage]] = {}
        self.essential: set[str] = set()

    def add(self, index: str, source: Source) -> None:
        """Add every package in the text of a Packages index."""
        for stanza in _stanzas(index):
            keys = dict(_KEY_FIELD.findall("\n" + stanza))
            if "Package" not in keys:
                continue
            package, name = DebianPackage(stanza, source), keys["Package"].strip()
            self.by_name.setdefault(name, []).append(package)
            if keys.get("Essential") == "yes":
                self.essential.add(name)
            if "Provides" in keys:
                for provided in keys["Provides"].split(","):
                    self.providers.setdefault(provided.split("(")[0].strip(), []).append(package)


def _stanzas(index: str) -> Iterator[str]:
    return filter(None, (stanza.strip("\n") for stanza in index.split("\n\n")))
