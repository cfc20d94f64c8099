"""How every command ends: findings on standard error, or one JSON object, and an exit status."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import click

from stackbuild.findings import Finding, StackbuildError, has_errors

_MOST_OFFLINE = 5
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
# Logs and file names must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class CommandResult:
    text: str = ""
    data: Mapping[str, object] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    status: int | None = None


def finish(outcome: CommandResult, as_json: bool) -> NoReturn:
    if as_json:
        findings = [finding.as_json() for finding in outcome.findings]
        click.echo(json.dumps({**outcome.data, "findings": findings}, indent=2))
    else:
        for finding in _offline_as_one(outcome.findings):
            head, bracket, rest = _CONTROL.sub("?", str(finding)).partition("]")
            styled = click.style(head + bracket, fg=_COLOURS[finding.severity], bold=True)
            click.echo(styled + rest, err=True)
        if outcome.text:
            click.echo(_CONTROL.sub("?", outcome.text))
    raise SystemExit(
        int(has_errors(outcome.findings)) if outcome.status is None else outcome.status
    )


def _offline_as_one(findings: Sequence[Finding]) -> Sequence[Finding]:
    """An empty cache lacks hundreds of files, which would bury what needs another fix."""
    offline = [one for one in findings if one.code == "offline"]
    if len(offline) <= _MOST_OFFLINE:
        return findings
    first = replace(offline[0], detail=f"Nor are {len(offline) - 1} more; --json lists them.")
    return [first, *(one for one in findings if one.code != "offline")]


def reports(**on_failure: object) -> Callable[[Callable[..., CommandResult]], Callable[..., None]]:
    """Gives a command its --json option. `on_failure` are the JSON fields that an error has too."""

    def decorate(command: Callable[..., CommandResult]) -> Callable[..., None]:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @functools.wraps(command)
        def run(as_json: bool, **options: Any) -> None:
            try:
                outcome = command(**options)
            except StackbuildError as failure:
                outcome = CommandResult("", on_failure, failure.findings, failure.status)
            finish(outcome, as_json)

        return run

    return decorate


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)
