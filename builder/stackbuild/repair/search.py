"""Finds the smallest set of repairs with which no check fails.

The search takes one fault at a time. It changes the packages in the fault's traceback: first to
the version from the time of the package that it fails with, and then by bisection back towards
the locked version. A change that only replaces the error is followed further, and undone if it
leads nowhere. The user's own pins are never changed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.check.needs import distribution_of
from stackbuild.findings import redact
from stackbuild.lockfile.model import Repair, RepairKind
from stackbuild.repair.bisection import first_likely, nearest_cure, newer_guesses, older_guesses
from stackbuild.repair.history import Candidate, History
from stackbuild.repair.trials import OutOfTime, Trial, Trials
from stackbuild.smoke.report import CheckFault
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.values import package_name

# How many errors in a row one import may have before a line of search is given up.
_MOST_ERRORS_PER_SUBJECT = 5
_MOST_CALLERS = 3
_MOST_DEPENDENCIES = 6


@dataclass(frozen=True)
class Contradiction:
    """Two of the user's own pins that do not work together."""

    fault: CheckFault
    # Each of the two packages, with its locked version.
    pins: dict[str, str]
    # The nearest pair with which the error was gone, if one was found.
    working: dict[str, str] | None


class Search:
    def __init__(self, trials: Trials, history: History) -> None:
        self._trials = trials
        self._history = history
        self._checked = trials.checked
        self._framework = distribution_of(trials.checked)
        # The first trial at which the search was stuck. It shows the fault that cannot be cured.
        self.dead_end: Trial | None = None

    def solve(self, trial: Trial, seen: tuple[CheckFault, ...] = ()) -> Trial | None:
        """Return a trial that passes and follows from `trial`, or None if there is none.

        `seen` has the faults that the repairs so far have cured.
        """
        if not trial.faults:
            return trial
        fault = trial.faults[0]
        is_circling = any(one.error == fault.error for one in seen)
        if (
            is_circling
            or sum(one.subject == fault.subject for one in seen) >= _MOST_ERRORS_PER_SUBJECT
        ):
            return None
        for step in self._cures(trial, fault):
            if solved := self.solve(step, (*seen, fault)):
                return solved
        self.dead_end = self.dead_end or trial
        return None

    def minimised(self, trial: Trial, doubtful: Sequence[Repair]) -> Trial:
        """Return `trial` without those of the `doubtful` repairs that it passes without."""
        with suppress(OutOfTime):
            for repair in doubtful:
                without = self._trials.run([one for one in trial.repairs if one != repair])
                if without and not without.faults:
                    trial = without
        return trial

    def contradiction(self, trial: Trial) -> Contradiction | None:
        """Return the two pins that a fault is between, if the user has fixed both."""
        versions = trial.lock.wheel_versions
        for fault in trial.faults:
            pair = _suspects(fault, versions)[:2]
            if len(pair) == 2 and all(self._is_fixed(name) for name in pair):
                pins = {name: versions[name] for name in reversed(pair)}
                return Contradiction(fault, pins, self._working_pair(trial, fault, pair))
        return None

    def _working_pair(
        self, trial: Trial, fault: CheckFault, pair: Sequence[str]
    ) -> dict[str, str] | None:
        with suppress(OutOfTime):
            for name in pair:
                if self._is_from_the_index(name, trial):
                    for found in self._other_versions(trial, fault, name, unpinned=True):
                        if all(one.subject != fault.subject for one in found.faults):
                            return {one: found.lock.wheel_versions[one] for one in reversed(pair)}
        return None

    def _cures(self, trial: Trial, fault: CheckFault) -> Iterator[Trial]:
        """Yield trials without the error of `fault`, the likeliest and smallest change first."""
        versions = trial.lock.wheel_versions
        library = self._checked.facts.library(fault.missing_library or "")
        if library and library.apt:
            added = self._trials.run(
                [*trial.repairs, self._repair("apt", library.apt, trial, fault)]
            )
            if added and not added.has(fault):
                yield added
        if name := self._provider_of(fault):
            repair = self._repair("pip", name, trial, fault)
            added = trial if name in versions else self._trials.run([*trial.repairs, repair])
            if added and not added.has(fault):
                yield added
            elif added:
                # Its newest release no longer has the module.
                yield from self._other_versions(added, fault, name)
        for name in _suspects(fault, versions):
            yield from self._other_versions(trial, fault, name)
        if not (fault.provider or fault.missing_module or fault.missing_library):
            for name in self._newer_dependencies(trial, fault):
                yield from self._other_versions(trial, fault, name)

    def _provider_of(self, fault: CheckFault) -> str | None:
        """Return the package to add for a missing module."""
        if not fault.missing_module:
            return None
        module = fault.missing_module.partition(".")[0]
        for row in self._checked.facts.providers:
            if module in row.modules:
                return row.package
        # A module that the user's own file lacks may be their own. Anyone can publish its name.
        name = package_name(module)
        is_plain = re.fullmatch(r"[a-z0-9][a-z0-9-]*", name)
        return name if fault.raised_in and is_plain and self._history.exists(name) else None

    def _newer_dependencies(self, trial: Trial, fault: CheckFault) -> list[str]:
        """Return what the failing packages require and was released after them, newest first."""
        versions, wheels = trial.lock.wheel_versions, {one.name: one for one in trial.lock.wheels}
        days: dict[str, str] = {}
        for caller in filter(None, map(wheels.get, fault.callers[:_MOST_CALLERS])):
            own_day = self._history.day_of(caller.name, caller.version) or ""
            for name in self._history.dependencies(caller):
                if name in versions and name not in fault.callers:
                    day = self._history.day_of(name, versions[name])
                    if day and day > own_day:
                        days[name] = day
        # An error that names a package, or numpy by its usual alias, points to that one.
        words = {
            package_name(word) for word in re.findall(r"\w+", fault.error.replace("np.", "numpy."))
        }
        ranked = sorted(days, key=lambda name: (name in words, days[name]), reverse=True)
        return ranked[:_MOST_DEPENDENCIES]

    def _other_versions(
        self, trial: Trial, fault: CheckFault, name: str, *, unpinned: bool = False
    ) -> Iterator[Trial]:
        """Yield the nearest older, and the nearest newer, version of `name` without the error."""
        if not self._is_from_the_index(name, trial):
            return
        current, history = trial.lock.wheel_versions[name], self._history
        allowed = SpecifierSet() if unpinned else self._allowed(name)
        own_day, partner_day = history.day_of(name, current), self._partner_day(trial, fault, name)

        def attempt(candidate: Candidate) -> Trial | None:
            others = [
                one
                for one in trial.repairs
                if one.kind != "constraint" or project_of(one.requirement) != name
            ]
            repair = self._repair("constraint", candidate.constraint, trial, fault)
            return self._trials.run([*others, repair], name if unpinned else None)

        older, newer = history.older(name, current, allowed), history.newer(name, current, allowed)
        # A package that a repair has moved back must not return to where it failed.
        if any(
            one.kind == "constraint" and project_of(one.requirement) == name
            for one in trial.repairs
        ):
            newer = []
        earlier_day = min(filter(None, (own_day, partner_day)), default=None)
        searches = [
            (older, older_guesses(older, earlier_day)),
            (newer, newer_guesses(newer, partner_day)),
        ]
        if own_day and partner_day and own_day < partner_day:
            searches.reverse()
        is_likely = self._hint(fault, name, Version(current))
        for candidates, guesses in searches:
            if (first := first_likely(candidates, guesses, is_likely)) is not None:
                candidates, guesses = candidates[first:], [0, *(n - first for n in guesses)]
            if found := nearest_cure(candidates, guesses, attempt, fault):
                yield found

        # Building from source is slow, so only a release that seems to cure the error is tried.
        sources = history.older(name, current, allowed, with_sources=True)
        first = first_likely(sources, older_guesses(sources, earlier_day), is_likely)
        if first is not None and sources[first].version not in [one.version for one in older]:
            found = attempt(sources[first])
            if found and not found.has(fault):
                yield found

    def _hint(self, fault: CheckFault, name: str, current: Version) -> Callable[[Candidate], bool]:
        """Return a test of whether a release of `name` seems to have what the error asks for."""
        module, member = fault.wanted_module, fault.wanted_name
        if (
            not module
            or name != (fault.provider or self._provider_of(fault))
            # If the failing version mentions the name too, a mention proves nothing.
            or self._history.mentions(name, current, module, member)
        ):
            return lambda _: False
        return lambda candidate: self._history.mentions(name, candidate.version, module, member)

    def _partner_day(self, trial: Trial, fault: CheckFault, name: str) -> str | None:
        """Return the release day of the package that `name` fails with, or of the framework."""
        versions = trial.lock.wheel_versions
        partners = [*(one for one in _suspects(fault, versions) if one != name), self._framework]
        days = (self._history.day_of(one, versions[one]) for one in partners if one in versions)
        return next(filter(None, days), None)

    def _repair(
        self, kind: RepairKind, requirement: str, trial: Trial, fault: CheckFault
    ) -> Repair:
        versions = trial.lock.wheel_versions
        partners = [one for one in _suspects(fault, versions) if one != project_of(requirement)]
        return Repair(
            kind=kind,
            requirement=requirement,
            cures=redact(f"{fault.subject}: {fault.error}"),
            needed_by={name: versions[name] for name in partners[:1]},
        )

    def _allowed(self, name: str) -> SpecifierSet:
        """Return the versions of a package that the user's own requirements allow."""
        return SpecifierSet(",".join(str(pin.specifier) for pin in self._checked.stack.pins(name)))

    def _is_from_the_index(self, name: str, trial: Trial) -> bool:
        files = (*trial.lock.wheels, *trial.lock.archives)
        return name != self._framework and any(
            file.name == name and file.source == "pypi" for file in files
        )

    def _is_fixed(self, name: str) -> bool:
        """Return whether the user has chosen the package's version, exactly or by a range."""
        return name == self._framework or bool(self._allowed(name))


def _suspects(fault: CheckFault, versions: Mapping[str, str]) -> list[str]:
    """Return the locked packages that a fault is about, the likeliest culprit first."""
    names = dict.fromkeys((fault.provider, fault.definer, *fault.callers[:_MOST_CALLERS]))
    return [name for name in names if name and name in versions]
