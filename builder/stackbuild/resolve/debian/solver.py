"""Chooses the packages of a Debian base, and the stages to install them in.

A stable suite is consistent by construction, so the choice is greedy. At a dead end the solver
gives up an old pin, or else the choice that led there, and starts again.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cmp_to_key

from stackbuild.resolve.debian import version
from stackbuild.resolve.debian.packages import Alternatives, DebianPackage, PackageIndex, Relation

Chosen = dict[str, DebianPackage]

_MAX_ROUNDS = 500
_NEEDS = ("Pre-Depends", "Depends")
_PRIORITIES = ("required", "important", "standard")
_BY_VERSION = cmp_to_key(version.compare)


class Unsolvable(Exception):
    """The requirements cannot be met. `involved` lists the packages to reconsider, in order."""

    def __init__(self, reason: str, *involved: DebianPackage | None) -> None:
        super().__init__(reason)
        self.involved = [package for package in involved if package]


def solve(available: PackageIndex, wanted: Sequence[Relation], pins: Mapping[str, str]) -> Chosen:
    """Choose the `wanted` packages and their dependencies. Raises `Unsolvable`.

    `pins` are versions to keep wherever the requirements allow.
    """
    pins, banned = dict(pins), set[DebianPackage]()
    first_failure = None
    for _ in range(_MAX_ROUNDS):
        try:
            return _Attempt(available, pins, banned).run(wanted)
        except Unsolvable as failure:
            if pinned := [package.name for package in failure.involved if package.name in pins]:
                del pins[pinned[0]]
                continue
            first_failure = first_failure or failure
            if not failure.involved:
                break
            banned.add(failure.involved[0])
    raise first_failure or Unsolvable("the old pins cannot be kept")


class _Attempt:
    def __init__(
        self, available: PackageIndex, pins: Mapping[str, str], banned: Collection[DebianPackage]
    ) -> None:
        self._available = available
        self._pins = pins
        self._banned = banned
        self._chosen: Chosen = {}

    def run(self, wanted: Sequence[Relation]) -> Chosen:
        queue: deque[tuple[DebianPackage | None, Alternatives]]
        queue = deque((None, (relation,)) for relation in wanted)
        # Alternatives and virtual packages come last, since another package may satisfy them.
        choices: deque[tuple[DebianPackage | None, Alternatives]] = deque()
        while queue or choices:
            dependent, options = (queue or choices).popleft()
            is_named = dependent is None and options[0].name in self._available.by_name
            met_by = _met_by(self._available, self._chosen, options)
            if any(not is_named or package.name == options[0].name for package in met_by):
                continue
            package = self._choose(dependent, options)
            self._chosen[package.name] = package
            for group in package.relations(*_NEEDS):
                is_plain = len(group) == 1 and group[0].name in self._available.by_name
                (queue if is_plain else choices).append((package, group))
        self._check_conflicts()
        return self._chosen

    def _choose(self, dependent: DebianPackage | None, options: Alternatives) -> DebianPackage:
        candidates = [package for relation in options for package in self._candidates(relation)]
        free = [package for package in candidates if package.name not in self._chosen]
        if free:
            return next((p for p in free if self._pins.get(p.name) == p.version), free[0])
        need = " | ".join(map(str, options))
        reason = f"{dependent or 'the stack'} needs {need}"
        if candidates:
            conflicting = self._chosen[candidates[0].name]
            raise Unsolvable(
                f"{reason}, but something else needs {conflicting}", conflicting, dependent
            )
        others = ", ".join(map(str, self._available.by_name.get(options[0].name, ())))
        raise Unsolvable(f"{reason}, but the index has {others or 'no such package'}", dependent)

    def _candidates(self, relation: Relation) -> list[DebianPackage]:
        def preference(package: DebianPackage) -> tuple[bool, bool, str]:
            is_basic = package.fields.get("Priority") in _PRIORITIES
            return package.name != relation.name, not is_basic, package.name

        found = [
            package
            for package in _named_or_providing(self._available, relation.name)
            if package not in self._banned and package.meets(relation)
        ]
        found.sort(key=lambda package: _BY_VERSION(package.version), reverse=True)
        return sorted(found, key=preference)

    def _check_conflicts(self) -> None:
        order = {name: index for index, name in enumerate(self._chosen)}
        for package in self._chosen.values():
            for group in package.relations("Conflicts", "Breaks"):
                for other in _met_by(self._available, self._chosen, group):
                    if other is not package:
                        later_first = sorted((package, other), key=lambda p: -order[p.name])
                        raise Unsolvable(f"{package} conflicts with {other}", *later_first)


def _named_or_providing(available: PackageIndex, name: str) -> list[DebianPackage]:
    return available.by_name.get(name, []) + available.providers.get(name, [])


def _met_by(available: PackageIndex, chosen: Chosen, options: Alternatives) -> list[DebianPackage]:
    return [
        package
        for relation in options
        for package in _named_or_providing(available, relation.name)
        if chosen.get(package.name) is package and package.meets(relation)
    ]


def stages(available: PackageIndex, chosen: Chosen, essential: Collection[str]) -> dict[str, int]:
    """Return the installation stage of each chosen package.

    Stage 0 is the essential set and its dependencies. A package in a later stage pre-depends only
    on earlier stages.
    """

    def needed(name: str, fields: Iterable[str]) -> list[str]:
        groups = chosen[name].relations(*fields)
        # On a base image, many dependencies are already installed.
        return [met[0].name for group in groups if (met := _met_by(available, chosen, group))]

    stage = dict.fromkeys(chosen, 1)
    pending = sorted(chosen.keys() & essential)
    while pending:
        if stage[name := pending.pop()]:
            stage[name] = 0
            pending += needed(name, _NEEDS)
    gaps = [
        (name, other, gap)
        for name in chosen
        if stage[name]
        for field, gap in (("Pre-Depends", 1), ("Depends", 0))
        for other in needed(name, [field])
    ]
    # The loop is bounded in case of a Pre-Depends cycle, although Debian's policy forbids one.
    for _ in chosen:
        late = [(name, stage[other] + gap) for name, other, gap in gaps]
        late = [(name, earliest) for name, earliest in late if earliest > stage[name]]
        if not late:
            break
        stage.update(late)
    return stage
