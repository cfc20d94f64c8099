"""The result of the smoke tests, and reading it from what `stackbuild-smoke` printed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from stackbuild.accelerators.registry import ACCELERATORS, accelerator_named
from stackbuild.findings import BadInput, Finding, error
from stackbuild.runtime.interface import last_lines

Status = Literal["passed", "failed", "not-run"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    summary: str = ""
    seconds: float = 0
    log: str = ""


@dataclass(frozen=True)
class Skipped:
    """A check that cannot be done on this device. It counts neither way."""

    name: str
    reason: str


def _known_device(name: str) -> str:
    if name not in ACCELERATORS:
        raise ValueError(f"{name!r} is not a known device")
    return name


class SmokeOutput(BaseModel):
    """The JSON of `stackbuild-smoke`. That of release 0.1 has only the first three."""

    build_id: str | None
    device: Annotated[str, AfterValidator(_known_device)]
    checks: tuple[Check, ...]
    format: int = 1
    cards: tuple[str, ...] = ()
    driver: str | None = None
    missing: str | None = None
    complete: bool = True
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True)
class SmokeReport:
    image_id: str
    platform: str
    device: str
    runtime: str
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    cards: tuple[str, ...] = ()
    driver: str | None = None
    skipped: tuple[Skipped, ...] = ()
    # False if only some checks were asked for.
    complete: bool = True
    # Where it is kept as evidence.
    evidence: str | None = None

    @property
    def passed(self) -> bool:
        """A check that did not run is no pass."""
        return bool(self.checks) and all(check.status == "passed" for check in self.checks)


def reports_in(text: str) -> Iterator[SmokeOutput]:
    """A log may hold other output, and a report from each rank."""
    decoder = json.JSONDecoder()
    for start in re.finditer(r'\{(?=\s*"(?:format|build_id|checks|cards)":)', text):
        with suppress(ValueError, RecursionError, ValidationError):
            yield SmokeOutput.model_validate(decoder.raw_decode(text, start.start())[0])


def printed_by_run(output: bytes, log: bytes, status: int | None, device: str) -> SmokeOutput:
    """Raises if the tests found no device where they ran."""
    for printed in reports_in(output.decode(errors="replace")):
        if printed.missing:
            raise accelerator_named(printed.device).no_device(
                f"where the tests ran, {printed.missing}"
            )
        return printed
    if status == 2 and (complaint := re.search(rb"stackbuild-smoke: error: (.*)", log + output)):
        raise BadInput(error("usage", complaint[1].decode(errors="replace"), "see --help"))
    summary = f"the smoke tests gave no report (exit status {status})"
    check = Check("start", "failed", summary, log=last_lines(log + output))
    return SmokeOutput.model_validate({"build_id": None, "device": device, "checks": [check]})


def report_of(printed: SmokeOutput, image_id: str, platform: str, runtime: str) -> SmokeReport:
    fix = "mend the stack and build again; `stackbuild run STACK -- bash` lets you look inside"
    fix_here = "give this output to `stackbuild explain`, or try `stackbuild audit --prefix`"
    findings = tuple(
        error(
            "smoke-failed",
            f"the check `{check.name}` {check.status.replace('not-', 'did not ')}: {check.summary}",
            fix if image_id else fix_here,
            detail=check.log,
        )
        for check in printed.checks
        if check.status != "passed"
    )
    return SmokeReport(
        image_id,
        platform,
        printed.device,
        runtime,
        printed.checks,
        findings,
        printed.cards,
        printed.driver,
        printed.skipped,
        printed.complete,
    )


def smoke_options(device: str | None, timeout: float | None, checks: tuple[str, ...]) -> list[str]:
    options = ["--json", *(f"--check={name}" for name in checks)]
    return (
        options + [f"--device={device}"] * bool(device) + [f"--timeout={timeout}"] * bool(timeout)
    )
