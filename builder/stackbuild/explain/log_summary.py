"""Reads one log from start to end, and keeps only what a verdict needs."""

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
_PROGRESS = re.compile(_STEP.pattern + rb"""|\bacc(?:uracy)?["']?[:= ]{1,3}\d|\bsuccess|finished""")
# Code often catches these errors and tries a fallback. The fallback's error is then the real one.
_ROUTINE = re.compile(rb"(?:Import|NotFound|Key|Attribute|Value|Type)Error:$")
_MAX_ERRORS = 20


@dataclass
class Match:
    """The first occurrence of a signature, or of an unrecognised error, in a log."""

    kind: EventKind
    signature: Signature | None
    excerpt: Excerpt
    # The pattern's captures, in the log's original letter case.
    words: dict[str, str]
    offset: int
    count: int = 1
    # Set on a warning if the job continued after it.
    is_survived: bool = False
    # Set if it was raised while an earlier error was being handled, or only wraps that error.
    follows: bool = False
    # Set for an error that programs often catch.
    is_routine: bool = False


@dataclass
class LogSummary:
    """The failures and warnings of one log, and whether the job trained after them."""

    file: str
    # The last series of failures with no training in between, in log order and without repeats.
    failures: list[Match] = field(default_factory=list)
    warnings: list[Match] = field(default_factory=list)
    # The first cause that the job seems to have recovered from.
    survived: Match | None = None
    has_trained: bool = False
    _steps: int = 0
    _has_restarted: bool = False
    _chain: EventKind | None = None
    _seen: dict[tuple[int, str], Match] = field(default_factory=dict)

    @property
    def has_recovered(self) -> bool:
        """Whether training continued after the last failure."""
        return self._steps >= _STEPS_TO_SURVIVE

    def read(self, block: Block, signatures: Signatures) -> None:
        """Add the next block of the log to the summary."""
        position = block.start
        for event in events_in(block, signatures):
            self._count_steps(block, position, event.start)
            position = event.start
            self._add_event(block, event)
        self._count_steps(block, position, block.end)

    def _count_steps(self, block: Block, start: int, end: int) -> None:
        if not self.has_recovered:
            steps = _STEP.finditer(block.lowered, start, end)
            self._steps += sum(1 for _ in itertools.islice(steps, _STEPS_TO_SURVIVE))
            self.has_trained |= self._steps > 0
        pending = [one for one in self.warnings if one.kind == "warning" and not one.is_survived]
        if pending and _PROGRESS.search(block.lowered, start, end):
            for warning in pending:
                warning.is_survived = self.has_trained = True

    def _add_event(self, block: Block, event: Event) -> None:
        if event.kind in ("handling", "chained"):
            self._chain = event.kind
            return
        if event.kind == "restart":
            self._has_restarted = any(one.kind == "consequence" for one in self.failures)
            return
        is_warning = event.kind in ("warning", "hint")
        if not is_warning:
            is_new = event.kind in ("cause", "likely", "error") or not self._has_own_failure()
            if is_new and (self.has_recovered or self._has_restarted):
                self._start_again()
            self._steps = 0 if is_new else self._steps
        key = (
            (id(event.signature), event.kind)
            if event.signature
            else (hash(block.text[event.start : event.end + 20]), "")
        )
        if key in self._seen:
            self._seen[key].count += 1
        elif event.signature or len(self.failures) < _MAX_ERRORS:
            match = self._seen[key] = self._match_of(block, event)
            (self.warnings if is_warning else self.failures).append(match)
        self._chain = self._chain if is_warning or event.kind == "consequence" else None

    def _has_own_failure(self) -> bool:
        """Return whether a failure other than a mere consequence has been seen.

        Other ranks may keep training for a while, and their failure is then only a consequence.
        """
        return any(one.kind != "consequence" for one in self.failures)

    def _start_again(self) -> None:
        self.survived = self.survived or next((s for s in self.failures if s.kind == "cause"), None)
        self.failures, self._has_restarted = [], False
        self._seen = {
            key: one for key, one in self._seen.items() if one.kind in ("warning", "hint")
        }

    def _match_of(self, block: Block, event: Event) -> Match:
        match = event.match
        last = next((one for one in reversed(self.failures) if one.kind != "consequence"), None)
        # When an unrecognised error is wrapped, only the wrapper may identify the fault.
        is_fallback = last is not None and (
            last.is_routine or (last.kind == "error" and self._chain == "chained")
        )
        return Match(
            kind=event.kind,
            signature=event.signature,
            excerpt=excerpt_of(block, self.file, event.start, event.end),
            words=captures(block.text, match) if match else {},
            offset=block.offset + event.start,
            follows=bool(self._chain and last) and not is_fallback,
            is_routine=event.signature.is_often_outlived
            if event.signature
            else bool(_ROUTINE.search(block.text, event.start, event.end)),
        )
