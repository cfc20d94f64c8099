"""Improves the guesses of a draft by trial resolutions: framework, Python, CUDA and `as_of`."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from dataclasses import replace

from packaging.version import Version

from stackbuild.check.framework_choice import frameworks_among
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding, Unavailable, note, warning
from stackbuild.importing.draft import Draft, Guesses
from stackbuild.importing.environment import Environment
from stackbuild.importing.framework import PYTHONS
from stackbuild.importing.trials import Outcome, Trials
from stackbuild.project.checkout import last_change
from stackbuild.stack.python_sections import NO_FRAMEWORK, Framework
from stackbuild.versions import fields, shortened

# A project is old if its file has not changed for a year, or if its newest pin is two years old.
_OLD_FILE, _OLD_PINS = datetime.timedelta(days=365), datetime.timedelta(days=730)
# People pin what is current, and go on installing for a while.
_AFTER_NEWEST_PIN = datetime.timedelta(days=90)
_MOST_PYTHONS = 4
# Build tools and repositories at their newest commit seldom support anything before Python 3.8.
_OLDEST_USUAL_PYTHON = 8
_NEWEST_USUAL_PYTHON = "3.12"
_CUDA_RUNTIME = "nvidia-cuda-runtime-cu12"


def fitted_draft(
    environment: Environment, draft_with: Callable[[Guesses], Draft], trials: Trials, facts: Facts
) -> tuple[Draft, list[Finding]]:
    """Return the first draft whose packages all resolve to wheels, or else the best one."""
    first = draft_with(Guesses())
    if environment.is_complete or environment.stack or not first.packages:
        return first, []
    try:
        return _Fitting(environment, draft_with, trials, facts, first).best()
    except Unavailable as failure:
        message = f"the guesses were not tried, since {failure.findings[0].message}"
        return first, [note("assumed", message, "`stackbuild lock` will show whether they fit")]


class _Fitting:
    def __init__(
        self,
        environment: Environment,
        draft_with: Callable[[Guesses], Draft],
        trials: Trials,
        facts: Facts,
        first: Draft,
    ) -> None:
        self._environment = environment
        self._draft_with = draft_with
        self._trials = trials
        self._facts = facts
        self._first = first

    def best(self) -> tuple[Draft, list[Finding]]:
        from_conda = (
            one.name
            for one in self._first.packages.values()
            if one.is_from_conda and one.name not in self._facts.framework_names()
        )
        start = Guesses(
            not_on_index=frozenset(one for one in from_conda if not self._trials.has(one))
        )
        day, reason = self._day_of_project()
        for as_of in dict.fromkeys((day, None)):
            tried = []
            for guesses in self._with_each_python(replace(start, as_of=as_of)):
                if found := self._try(guesses):
                    tried.append(found)
                    if not found[1].missing_wheels:
                        break
            if tried:
                guesses, _ = min(tried, key=lambda found: found[1].missing_wheels)
                message = f"as_of is set to {as_of}, since {reason}"
                fix = "to get today's versions of what it does not pin, remove `as_of`"
                findings = [warning("assumed", message, fix, self._environment.source)]
                return self._draft_with(guesses), findings if as_of else []
        if self._environment.has_private_index:
            return self._draft_with(start), []
        message = "the packages could not be resolved together for any Python that was tried"
        fix = "run `stackbuild lock` to see why"
        return self._draft_with(start), [warning("assumed", message, fix, self._environment.source)]

    def _with_each_python(self, guesses: Guesses) -> Iterator[Guesses]:
        draft = self._draft_with(guesses)
        if not draft.is_python_guessed:
            yield guesses
            return
        framework = Framework.model_validate(draft.data.get("framework", {"name": NO_FRAMEWORK}))
        release = self._facts.release(framework.name, framework.version)
        likeliest = fields(draft.data["python"] if release else _NEWEST_USUAL_PYTHON)[1]
        if guesses.as_of:
            # Python 3.N came out in October of the year 2011 + N, and wheels for it a while later.
            of_the_time = max(int(guesses.as_of[:4]) - 2013, _OLDEST_USUAL_PYTHON)
            likeliest = min(likeliest, of_the_time) if release else of_the_time
        ranges = (
            self._environment.python_range,
            release.python if release and draft.is_pinned else "",
        )
        allowed = [one for one in PYTHONS if all(within(one, text) for text in ranges)]
        pins = [
            (one.name, one.version)
            for one in draft.packages.values()
            if one.version and not one.archive
        ]

        def rank(python: str) -> tuple[int, int]:
            lacking = sum(self._trials.lacks_wheel(name, version, python) for name, version in pins)
            return lacking, abs(fields(python)[1] - likeliest)

        allowed.sort(key=rank)
        yield from (replace(guesses, python=python) for python in allowed[:_MOST_PYTHONS])

    def _try(self, guesses: Guesses) -> tuple[Guesses, Outcome] | None:
        """Resolve a draft, and return its guesses with the framework and CUDA that it got."""
        draft = self._draft_with(guesses)
        data, framework = {**draft.data, **draft.bounds}, draft.data.get("framework")
        if framework and not draft.is_pinned:
            major, minor, *_ = Version(framework["version"]).release
            # The draft's release is the newest that fits the device and the other pins.
            data["framework"] = {
                **framework,
                "version": f"{draft.asked},<{major}.{minor + 1}".strip(","),
            }
        if not (outcome := self._trials.run(data)):
            return None
        device = next((key for key in ("cuda", "ascend") if key in data), "cpu")
        name = (
            framework["name"]
            if framework
            else next(iter(frameworks_among(outcome.versions, self._facts, device)), None)
        )
        for wheel, version in outcome.versions.items():
            if name and self._facts.framework_of(wheel) == name and not draft.is_pinned:
                guesses = replace(
                    guesses, framework=Framework(name=name, version=Version(version).public)
                )
        if guesses.as_of and self._draft_with(guesses).is_cuda_guessed:
            runtime = self._trials.run(
                {"python": data["python"], "as_of": guesses.as_of}, [_CUDA_RUNTIME]
            )
            if runtime:
                guesses = replace(guesses, cuda=shortened(runtime.versions[_CUDA_RUNTIME], 2))
        return guesses, outcome

    def _day_of_project(self) -> tuple[str | None, str]:
        """Return the day to resolve an old project as of, and the reason. Otherwise return None."""
        if self._environment.has_lock:
            return None, ""
        today, draft = datetime.date.today(), self._first
        commits = [last_change(path) for path in self._environment.dated_files]
        commit = max(filter(None, commits)) if commits and all(commits) else None
        if commit and commit > (today - _OLD_FILE).isoformat():
            return None, ""
        pins = (one for one in draft.packages.values() if one.version and not one.archive)
        days = (
            (self._trials.day_of(one.name, str(one.version)) for one in pins)
            if commit or draft.is_pinned
            else ()
        )
        newest = max(filter(None, days), default="")
        if commit:
            return max(commit, newest), f"the dependencies were last changed on {commit}"
        if newest and newest < (today - _OLD_PINS).isoformat():
            day = datetime.date.fromisoformat(newest) + _AFTER_NEWEST_PIN
            return day.isoformat(), f"the newest pin was published on {newest}"
        return None, ""
