"""`explain`: reads the logs, and words the verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from stackbuild.arguments import as_paths
from stackbuild.explain.advice import main_finding, next_commands, side_findings
from stackbuild.explain.excerpts import Excerpt
from stackbuild.explain.log_files import read_logs
from stackbuild.explain.pins import environment_of, fitting_stack, mismatches_in
from stackbuild.explain.signatures import KnownFault, Signatures, Verdict, load_signatures
from stackbuild.explain.verdict import diagnose
from stackbuild.explain.versions import Versions
from stackbuild.facts.tables import load_facts
from stackbuild.findings import Finding


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    # The fault's code, where the log settles it.
    cause: str | None
    lines: tuple[Excerpt, ...]
    candidates: tuple[KnownFault, ...]
    versions: dict[str, str]
    # A shipped stack that fits.
    stack: str | None
    # Commands to run next.
    next: tuple[str, ...]
    findings: tuple[Finding, ...]


def explain_logs(
    *logs: str | Path | IO[bytes], signatures: str | Path | Sequence[str | Path] = ()
) -> Explanation:
    """Each log is a file, a directory of the ranks' files, or a stream. All are of one job."""
    known = Signatures(as_paths(signatures)) if signatures else load_signatures()
    facts = load_facts()
    versions, remarks = Versions(known), list[Finding]()
    stories = list(read_logs(logs, known, versions, remarks))
    environment = environment_of(versions, facts)
    mismatches = mismatches_in(environment, facts)
    diagnosis = diagnose(stories, mismatches, known.faults)
    findings = [
        main_finding(diagnosis, stories),
        *side_findings(diagnosis, stories, mismatches, known),
        *remarks,
    ]
    cause = diagnosis.fault.code if diagnosis.fault else None
    stack = fitting_stack(environment, facts, cause) if diagnosis.verdict == "stack" else None
    return Explanation(
        diagnosis.verdict,
        cause,
        tuple(one.excerpt for one in diagnosis.sightings),
        diagnosis.candidates,
        {key: value for key, value in environment.versions.items() if key != "prefix"},
        stack,
        next_commands(diagnosis, environment),
        tuple(dict.fromkeys(findings)),
    )
