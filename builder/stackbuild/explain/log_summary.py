"""Follows one log from its start to its end, and keeps the little that a verdict needs."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field

from stackbuild.explain.events import Event, EventKind, events_in
from stackbuild.explain.excerpts import Excerpt, excerpt_of
from stackbuild.explain.patterns import captures
from stackbuild.explain.reading import Block
from stackbuild.explain.signatures import Signature, Signatures

# A job that reports this many losses after an error has survived it.
_STEPS_TO_SURVIVE = 10
_STEP = re.compile(rb"""loss\w{0,12}(?: is)?["']?[:= ]{1,3}\[?\d""")
_GOING_ON = re.compile(_STEP.pattern + rb"""|\bacc(?:uracy)?["']?[:= ]{1,3}\d|\bsuccess|finished""")
# Code often tries one thing and falls back on another, and the second error is then the real one.
_ROUTINE = re.compile(rb"(?:Import|NotFound|Key|Attribute|Value|Type)Error:$")
_MAX_ERRORS = 20


@dataclass
class Match:
    kind: EventKind
    signature: Signature | None
    excerpt: Excerpt
    # What its pattern captured, in the log's own letter case.
    words: dict[str, str]
    offset: int
    count: int = 1
    # For a warning: the job went on after it.
    is_survived: bool = False
    # It was raised while an earlier error was handled, or only wraps one.
    follows: bool = False
    is_routine: bool = False


@dataclass
class LogSummary:
    file: str
    # Those of the last stretch with no training in between, each once, in the order of the log.
    failures: list[Match] = field(default_factory=list)
    warnings: list[Match] = field(default_factory=list)
    # The first cause that the job seems to have outlived.
    survived: Match | None = None
    has_trained: bool = False
    _steps: int = 0
    _has_restarted: bool = False
    _chain: EventKind | None = None
    _seen: dict[tuple[int, str], Match] = field(default_factory=dict)

    @property
    def has_recovered(self) -> bool:
        """Training went on after the last failure."""
        return self._steps >= _STEPS_TO_SURVIVE

    def read(self, block: Block, signatures: Signatures) -> None:
        position = block.start
        for event in events_in(block, signatures):
            self._count_steps(block, position, event.start)
            position = event.start
            self._take(block, event)
        self._count_steps(block, position, block.end)

    def _count_steps(self, block: Block, start: int, end: int) -> None:
        if not self.has_recovered:
            steps = _STEP.finditer(block.lowered, start, end)
            self._steps += sum(1 for _ in itertools.islice(steps, _STEPS_TO_SURVIVE))
            self.has_trained |= self._steps > 0
        pending = [one for one in self.warnings if one.kind == "warning" and not one.is_survived]
        for warning in pending if pending and _GOING_ON.search(block.lowered, start, end) else ():
            warning.is_survived = self.has_trained = True

    def _take(self, block: Block, event: Event) -> None:
        if event.kind in ("handling", "chained"):
            self._chain = event.kind
            return
        if event.kind == "restart":
            self._has_restarted = any(one.kind == "consequence" for one in self.failures)
            return
        is_warning = event.kind in ("warning", "hint")
        if not is_warning:
            is_new = event.kind in ("cause", "likely", "error") or not self._has_told_why()
            if is_new and (self.has_recovered or self._has_restarted):
                self._start_anew()
            self._steps = 0 if is_new else self._steps
        key = (
            (id(event.signature), event.kind)
            if event.signature
            else (hash(block.text[event.start : event.end + 20]), "")
        )
        if key in self._seen:
            self._seen[key].count += 1
        elif event.signature or len(self.failures) < _MAX_ERRORS:
            sighting = self._seen[key] = self._sighting(block, event)
            (self.warnings if is_warning else self.failures).append(sighting)
        self._chain = self._chain if is_warning or event.kind == "consequence" else None

    def _has_told_why(self) -> bool:
        """Other ranks may train on for a while, and their end is then only a consequence."""
        return any(one.kind != "consequence" for one in self.failures)

    def _start_anew(self) -> None:
        self.survived = self.survived or next((s for s in self.failures if s.kind == "cause"), None)
        self.failures, self._has_restarted = [], False
        self._seen = {
            key: one for key, one in self._seen.items() if one.kind in ("warning", "hint")
        }

    def _sighting(self, block: Block, event: Event) -> Match:
        match = event.match
        last = next((one for one in reversed(self.failures) if one.kind != "consequence"), None)
        # What wraps an error that is not known may be the only thing that names the fault.
        is_fallback = last is not None and (
            last.is_routine or (last.kind == "error" and self._chain == "chained")
        )
        return Match(
            event.kind,
            event.signature,
            excerpt_of(block, self.file, event.start, event.end),
            captures(block.text, match) if match else {},
            block.offset + event.start,
            follows=bool(self._chain and last) and not is_fallback,
            is_routine=event.signature.is_often_outlived
            if event.signature
            else bool(_ROUTINE.search(block.text, event.start, event.end)),
        )
