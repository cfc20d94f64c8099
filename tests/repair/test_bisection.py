"""The bisection, on lists of versions in which an error ends at a known place."""

import random

from packaging.version import Version

from stackbuild.repair.bisection import first_likely, nearest_cure
from stackbuild.repair.history import Candidate
from stackbuild.repair.trials import Trial
from stackbuild.smoke.report import CheckFault

FAULT = CheckFault("cv2", "ImportError")


def search(versions, first_cure, guess):
    """Return the version that was found, and all that were tried."""
    candidates, tried = [Candidate(Version(text), text, None) for text in versions], []

    def attempt(candidate):
        tried.append(candidate.constraint)
        is_cured = versions.index(candidate.constraint) >= versions.index(first_cure)
        return Trial((), candidate.constraint, () if is_cured else (FAULT,), ())

    return nearest_cure(candidates, [guess, len(versions) - 1], attempt, FAULT).lock, tried


def test_it_finds_the_first_cure_and_tries_no_version_twice():
    chance = random.Random(1)
    for _ in range(300):
        pairs = {(chance.randrange(6), chance.randrange(9)) for _ in range(chance.randint(1, 30))}
        versions = [f"{major}.{minor}" for major, minor in sorted(pairs, reverse=True)]
        first_cure = chance.choice(versions)
        found, tried = search(versions, first_cure, chance.randrange(len(versions)))
        assert found == first_cure and len(tried) == len(set(tried))


def test_a_break_at_a_major_release_takes_two_trials_after_the_guess():
    versions = ["2.4", "2.3", "2.2", "2.1", "2.0", "1.26", "1.25", "1.24", "1.23"]
    assert search(versions, "1.26", 8) == ("1.26", ["1.23", "1.26", "2.0"])


def test_a_hint_is_followed_from_a_guess_or_from_elsewhere():
    candidates = [Candidate(Version(f"1.{n}"), "", None) for n in range(9, -1, -1)]

    def first(guess, minors):
        return first_likely(candidates, [guess], lambda one: one.version.minor in minors)

    assert first(6, {2, 3, 4, 5}) == 4
    assert first(8, {2}) == 7
    assert first(0, {2, 3}) == 6
    assert first(9, ()) is None
