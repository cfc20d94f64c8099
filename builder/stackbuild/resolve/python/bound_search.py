"""Searches for the limits under which a resolution breaks no known bound.

A bound can be met in two ways: by limiting the package that is needed, or by taking another
release of the package that needs it. Each limit rules out its bound for good, so the search ends.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from stackbuild.facts.bounds import Bound


@dataclass(frozen=True)
class Limit:
    """A requirement that is added to a resolution in order to meet a bound."""

    requirement: str
    bound: Bound

    @property
    def installs(self) -> bool:
        """Whether it adds its package, rather than only constraining it."""
        return self.bound.install and self.requirement == self.bound.needs


Limits = tuple[Limit, ...]
# Resolves under some limits, and returns the broken bounds, or None if there is no solution.
Trial = Callable[[Limits], Sequence[Bound] | None]


def limits_for(trial: Trial) -> Limits:
    """Return limits that meet as many bounds as possible, and none that is not needed."""
    limits: Limits = ()
    tried: set[Bound] = set()
    while True:
        broken = trial(limits) or ()
        bound = next((one for one in broken if one not in tried), None)
        if bound is None:
            return _without_needless(trial, limits)
        tried.add(bound)
        limits = _meet(trial, limits, bound, broken) or limits


def _meet(trial: Trial, limits: Limits, bound: Bound, already: Collection[Bound]) -> Limits | None:
    """Extend `limits` to meet `bound`, and break no other than those that are `already` broken."""
    for requirement in (bound.needs, *bound.other_releases()):
        limit = Limit(requirement, bound)
        if limit in limits:
            continue
        extended = (*limits, limit)
        broken = trial(extended)
        if broken is None or bound in broken:
            continue
        new = next((one for one in broken if one not in already), None)
        if new is None:
            return extended
        if found := _meet(trial, extended, new, already):
            return found
    return None


def _without_needless(trial: Trial, limits: Limits) -> Limits:
    """Drop each limit whose reason is gone, since a later limit moved its package."""
    for limit in limits[:-1]:
        fewer = tuple(one for one in limits if one != limit)
        broken = trial(fewer)
        if broken is not None and set(broken) <= set(trial(limits) or ()):
            limits = fewer
    return limits
