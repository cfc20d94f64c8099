"""Turns a diagnosis into findings, and into the commands to run next."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stackbuild.explain.log_summary import LogSummary, Match
from stackbuild.explain.pins import LogEnvironment
from stackbuild.explain.signatures import KnownFault, Signatures
from stackbuild.explain.verdict import Diagnosis
from stackbuild.findings import Finding, Severity, note, warning
from stackbuild.secrets import without_secrets


def _finding(sighting: Match, fault: KnownFault, severity: Severity) -> Finding:
    def filled(text: str) -> str:
        return without_secrets(
            re.sub(r"\{(\w+)\}", lambda name: sighting.words.get(name[1], "..."), text), whole=False
        )

    signature, shown = sighting.signature, sighting.excerpt
    is_own = signature is not None and (signature.kind != "symptom" or fault.code == "unsettled")
    message = signature.message if signature and is_own else ""
    fix = signature.fix if signature and is_own else ""
    where = f"{shown.file}:{shown.line}"
    return Finding(
        fault.code,
        severity,
        filled(message or fault.message),
        filled(fix or fault.fix),
        where,
        f"> {shown.text}",
    )


def main_finding(diagnosis: Diagnosis, stories: Sequence[LogSummary]) -> Finding:
    if not diagnosis.sightings:
        fix = "if the job did fail, give the logs of all ranks, with their standard error"
        return diagnosis.mismatch or note("no-failure", "the log shows no failure", fix)
    first, *others = diagnosis.sightings
    finding = _finding(first, diagnosis.fault or _unsettled(first), "error")
    if not diagnosis.fault and first.kind in ("cause", "likely"):
        finding = replace(
            finding,
            message="the logs show different faults, and not which came first",
            fix="mend the likeliest, and run it again",
        )
    lines = [finding.detail, *(f"> {one.excerpt.text}" for one in others)]
    for story in (story for story in stories if first.kind == "likely" and first in story.failures):
        # It may only wrap the error that says more.
        inner = (
            one
            for one in story.failures
            if one.kind in ("likely", "error") and one.excerpt.line != first.excerpt.line
        )
        lines += [f"> {one.excerpt.text}" for one in inner][:2]
    same = [
        one
        for story in stories
        for one in (*story.failures, *story.warnings)
        if one is first or (first.signature and one.signature is first.signature)
    ]
    files = len({one.excerpt.file for one in same})
    if files > 1:
        lines.append(f"{files} logs show this.")
    if any(story.has_recovered and first in story.failures for story in stories):
        lines.append("Training goes on after this, so the job may have outlived it.")
    if diagnosis.mismatch:
        mismatch = diagnosis.mismatch
        finding = replace(finding, message=mismatch.message, fix=mismatch.fix)
        lines += filter(None, [mismatch.detail])
    return replace(finding, detail="\n".join(lines))


def _unsettled(sighting: Match) -> KnownFault:
    message, fix = (
        "the first error is one that stackbuild does not know",
        "read its traceback; if `stackbuild test --here` passes, the stack trains",
    )
    if sighting.kind == "consequence":
        message, fix = (
            "the log shows only that something else failed",
            "give the directory of all ranks' logs: a launcher's own does not hold the cause",
        )
    return KnownFault(code="unsettled", verdict="unknown", message=message, fix=fix)


def side_findings(
    diagnosis: Diagnosis,
    stories: Sequence[LogSummary],
    mismatches: Sequence[Finding],
    known: Signatures,
) -> Iterator[Finding]:
    """What is amiss, and not known to be the cause."""
    told = {diagnosis.fault.code if diagnosis.fault else ""}
    for mismatch in (one for one in mismatches if one is not diagnosis.mismatch):
        yield warning(mismatch.code, mismatch.message, mismatch.fix, detail=mismatch.detail)
        told.add(mismatch.code)
    survived = (story.survived for story in stories if story.survived)
    alarms = (one for story in stories for one in story.warnings if one.kind == "warning")
    for sighting in (*survived, *alarms) if diagnosis.sightings and not diagnosis.fault else ():
        assert sighting.signature
        if (code := sighting.signature.faults[0]) not in told:
            told.add(code)
            yield _finding(sighting, known.faults[code], "note")


def next_commands(diagnosis: Diagnosis, environment: LogEnvironment) -> tuple[str, ...]:
    prefix = environment.versions.get("prefix")
    place = shlex.quote(f"/{prefix}") if prefix else None
    if diagnosis.verdict == "stack":
        device = f"--device {environment.device}" if environment.device else None
        return (" ".join(filter(None, ("stackbuild import", place, device))),)
    if diagnosis.verdict == "host":
        return ("stackbuild doctor",)
    could_be = {fault.verdict for fault in diagnosis.candidates}
    if diagnosis.verdict == "unknown" and "stack" in could_be:
        return (
            "stackbuild test --here"
            + (f" --python {shlex.quote(f'/{prefix}/bin/python')}" if place else ""),
        )
    return ()
