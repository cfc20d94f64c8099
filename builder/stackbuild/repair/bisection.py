"""Finds the nearest version of one package that does not have an error."""

from __future__ import annotations

import bisect
import datetime
from collections.abc import Callable, Sequence

from stackbuild.repair.history import Candidate
from stackbuild.repair.trials import Trial
from stackbuild.smoke.report import CheckFault

# If the dates point to a version that does not help, the search goes back this much further.
_FURTHER_BACK_DAYS = (365, 3 * 365)
_SPREAD_LOOKS = 5


def older_guesses(candidates: Sequence[Candidate], day: str | None) -> list[int]:
    """Return the positions to try first: the release that was current on `day`, then older ones."""
    if not day:
        return [0, len(candidates) // 2, len(candidates) - 1]
    date = datetime.date.fromisoformat(day)
    days = (str(date - datetime.timedelta(back)) for back in (0, *_FURTHER_BACK_DAYS))
    return [
        next(
            (n for n, one in enumerate(candidates) if one.day and one.day <= limit),
            len(candidates) - 1,
        )
        for limit in days
    ]


def newer_guesses(candidates: Sequence[Candidate], day: str | None) -> list[int]:
    """Return the positions to try first: the release that was current on `day`, then the newest."""
    by_then = [n for n, one in enumerate(candidates) if day and one.day and one.day <= day]
    return [*by_then[-1:], len(candidates) - 1]


def first_likely(
    candidates: Sequence[Candidate], guesses: Sequence[int], is_likely: Callable[[Candidate], bool]
) -> int | None:
    """Return the position of the first likely candidate, or None if none is found."""
    # A guess skips a series whose last patch release came after the day, so look at that one too.
    nearby = (position for one in guesses for position in (one, one - 1))
    # The user's own code has no release day, and may be of any age.
    spread = range(0, len(candidates), max(1, len(candidates) // _SPREAD_LOOKS))
    for guess in dict.fromkeys((*nearby, *spread)):
        if 0 <= guess < len(candidates) and is_likely(candidates[guess]):
            return bisect.bisect_left(candidates, True, hi=guess, key=is_likely)
    return None


def nearest_cure(
    candidates: Sequence[Candidate],
    guesses: Sequence[int],
    attempt: Callable[[Candidate], Trial | None],
    fault: CheckFault,
) -> Trial | None:
    """Return the trial of the first of `candidates` that does not have the error of `fault`.

    The guesses find one that does not have it, and bisection then finds the first.
    """
    # The error is known at `failing`. At `limit` it is gone, or the version cannot be resolved.
    failing, limit, best = -1, None, None
    for position in guesses:
        if not failing < position < len(candidates):
            continue
        trial = attempt(candidates[position])
        if trial is None or not trial.has(fault):
            limit, best = position, trial
            break
        failing = position
    while limit is not None and limit - failing > 1:
        position = _between(candidates, failing, limit)
        trial = attempt(candidates[position])
        # A nearer version that fails in a new way is no better than one that passes.
        if trial and (trial.has(fault) or (best and len(trial.faults) > len(best.faults))):
            failing = position
        else:
            limit, best = position, trial or best
    return best


def _between(candidates: Sequence[Candidate], failing: int, limit: int) -> int:
    """Return the next position to try. Major releases come first, since they break the most."""
    majors = [candidate.version.major for candidate in candidates]
    starts = [n for n in range(max(failing, 0) + 1, limit + 1) if majors[n] != majors[n - 1]]
    if not starts:
        return (failing + limit) // 2
    return min(starts[(len(starts) - 1) // 2], limit - 1)
