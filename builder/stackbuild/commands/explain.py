"""The `explain` command: reads the logs of a failed job, and says why it failed."""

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
    """The result of `explain_logs`."""

    # Where the fault is: in the installed software (`stack`), in the machine or how the container
    # was started (`host`), or elsewhere (`not-environment`).
    verdict: Verdict
    # The fault's code, or None if the logs do not identify one.
    cause: str | None
    # The log lines that support the verdict.
    lines: tuple[Excerpt, ...]
    # The possible faults, if the logs fit several.
    candidates: tuple[KnownFault, ...]
    # The software versions that the logs mention, by name.
    versions: dict[str, str]
    # The name of a shipped stack that fits, if the verdict is `stack` and there is one.
    stack: str | None
    # The commands to run next.
    next: tuple[str, ...]
    findings: tuple[Finding, ...]


def explain_logs(
    *logs: str | Path | IO[bytes], signatures: str | Path | Sequence[str | Path] = ()
) -> Explanation:
    """Read the logs of one failed job, and say why it failed.

    Each log is a file, a directory with the logs of several ranks, or a binary stream. `signatures`
    names files with your own log signatures, which take precedence over the shipped ones.

    The job's fault is in the result, and is not raised. Raises `BadInput` if a file of signatures
    is invalid.
    """
    known = Signatures(as_paths(signatures)) if signatures else load_signatures()
    facts = load_facts()
    versions, read_findings = Versions(known), list[Finding]()
    summaries = list(read_logs(logs, known, versions, read_findings))
    environment = environment_of(versions, facts)
    mismatches = mismatches_in(environment, facts)
    diagnosis = diagnose(summaries, mismatches, known.faults)
    findings = [
        main_finding(diagnosis, summaries),
        *side_findings(diagnosis, summaries, mismatches, known),
        *read_findings,
    ]
    cause = diagnosis.fault.code if diagnosis.fault else None
    stack = fitting_stack(environment, facts, cause) if diagnosis.verdict == "stack" else None
    return Explanation(
        verdict=diagnosis.verdict,
        cause=cause,
        lines=tuple(one.excerpt for one in diagnosis.matches),
        candidates=diagnosis.candidates,
        versions={key: value for key, value in environment.versions.items() if key != "prefix"},
        stack=stack,
        next=next_commands(diagnosis, environment),
        findings=tuple(dict.fromkeys(findings)),
    )
