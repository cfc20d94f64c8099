"""From what the logs tell to one verdict. Pure functions: nothing here reads a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stackbuild.explain.log_summary import LogSummary, Match
from stackbuild.explain.signatures import KnownFault, Verdict
from stackbuild.findings import Finding

# How much a log's first failure says, the most first.
_RANKS = ("cause", "likely", "error", "symptom", "consequence")


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    # Set where the log settles which fault it is; else `candidates` are those it could be.
    fault: KnownFault | None = None
    candidates: tuple[KnownFault, ...] = ()
    # What shows it, the most telling first.
    sightings: tuple[Match, ...] = ()
    # The finding of `check` that settles it.
    mismatch: Finding | None = None


def first_failure(story: LogSummary) -> Match | None:
    """The one that the others follow from, as far as can be told."""
    own = [one for one in story.failures if not one.follows]
    if story.has_recovered and not any(one.kind == "consequence" for one in story.failures):
        own = [one for one in own if not (one.signature and one.signature.is_often_outlived)]
    if cause := next((one for one in own if one.kind == "cause"), None):
        return cause
    errors = [one for one in own if one.kind == "error"]
    # Jobs outlive a missing optional module or file, so a later error of its own outranks that.
    last_error = errors[-1].offset if errors else -1
    likely = [one for one in own if one.kind == "likely" and one.offset > last_error]
    telling = [one for one in own if one.kind in ("error", "symptom")]
    exact = [one for one in telling if not (one.signature and one.signature.is_vague)]
    if first := next(iter(likely or exact or telling), None):
        return _narrowed(first, telling) if first.kind == "symptom" else first
    # A bare "Traceback" says less than the error that follows it.
    rest = sorted(story.failures, key=lambda one: bool(one.signature and one.signature.is_vague))
    return None if story.has_recovered else next(iter(rest), None)


def _narrowed(first: Match, others: Sequence[Match]) -> Match:
    """A later line may say more exactly what a general error was."""

    def faults(sighting: Match) -> set[str]:
        return set(sighting.signature.faults if sighting.signature else ())

    related = (one for one in others if 2 * len(faults(one) & faults(first)) > len(faults(one)))
    return min(related, key=lambda one: len(faults(one)))


def diagnose(
    stories: Sequence[LogSummary], mismatches: Sequence[Finding], faults: Mapping[str, KnownFault]
) -> Diagnosis:
    warnings = [one for story in stories for one in story.warnings]
    certain = [one for one in mismatches if one.severity == "error" and one.code in faults]
    failures = _foremost([one for story in stories if (one := first_failure(story))])
    first = failures[0] if failures else None
    if first and first.kind in ("cause", "likely"):
        return _of_causes(failures, certain, faults)
    if first and first.kind == "symptom":
        return _of_symptom(first, warnings, certain, faults)
    alarms = [one for one in warnings if one.kind == "warning"]
    if first is None or first.kind == "consequence":
        if alarm := next((one for one in alarms if not one.is_survived), None):
            return _of_causes([alarm], certain, faults)
        if certain and not any(story.has_trained for story in stories):
            fault = faults[certain[0].code]
            return Diagnosis(fault.verdict, fault, mismatch=certain[0])
    if first is None:
        return Diagnosis("unknown")
    codes = [
        *(one.code for one in certain),
        *map(_code, alarms),
        *["code-error", "package-mismatch"] * (first.kind == "error"),
    ]
    return Diagnosis("unknown", None, _known(codes, faults), (first,))


def _foremost(failures: list[Match]) -> list[Match]:
    """Of several ranks' failures, those that say the most; the earliest first, if they tell."""
    best = min((_RANKS.index(one.kind) for one in failures), default=0)
    foremost = [one for one in failures if _RANKS.index(one.kind) == best]
    if all(one.excerpt.time for one in foremost):
        earliest = min((one.excerpt.time for one in foremost), default="")
        return [one for one in foremost if one.excerpt.time == earliest]
    return foremost


def _of_causes(
    causes: Sequence[Match], mismatches: Sequence[Finding], faults: Mapping[str, KnownFault]
) -> Diagnosis:
    distinct = tuple({_code(one): one for one in reversed(causes)}.values())[::-1]
    found = _known([*map(_code, causes)], faults)
    if len(found) > 1:
        return Diagnosis(_common_verdict(found), None, found, distinct)
    mismatch = next((one for one in mismatches if one.code == found[0].code), None)
    return Diagnosis(found[0].verdict, found[0], (), (causes[0],), mismatch)


def _of_symptom(
    symptom: Match,
    warnings: Sequence[Match],
    mismatches: Sequence[Finding],
    faults: Mapping[str, KnownFault],
) -> Diagnosis:
    assert symptom.signature
    candidates = _known(symptom.signature.faults, faults)
    for fault in candidates:
        mismatch = next((one for one in mismatches if one.code == fault.code), None)
        alarms = [one for one in warnings if one.kind == "warning" and _code(one) == fault.code]
        # Next to anything can crash, so only a warning right before it explains that.
        if symptom.signature.is_vague:
            alarms, mismatch = [one for one in alarms if not one.is_survived], None
        if alarms or mismatch:
            return Diagnosis(fault.verdict, fault, (), (*alarms[:1], symptom), mismatch)
    hinted = {*map(_code, warnings), *(one.code for one in mismatches)}
    ranked = tuple(sorted(candidates, key=lambda fault: fault.code not in hinted))
    verdict = _common_verdict(ranked) if symptom.signature.confirmed else "unknown"
    return Diagnosis(verdict, None, ranked, (symptom,))


def _code(sighting: Match) -> str:
    assert sighting.signature
    return sighting.signature.faults[0]


def _known(codes: Sequence[str], faults: Mapping[str, KnownFault]) -> tuple[KnownFault, ...]:
    return tuple(faults[code] for code in dict.fromkeys(codes))


def _common_verdict(faults: Sequence[KnownFault]) -> Verdict:
    verdicts = {fault.verdict for fault in faults}
    return verdicts.pop() if len(verdicts) == 1 else "unknown"
