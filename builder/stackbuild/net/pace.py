"""Limits how long one exchange with a server may wait, and reports it while it waits.

A timeout for each read is not enough: a server that sends a byte now and then never meets it, and
retries multiply it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from stackbuild.progress import Advance, Cancellation, Tasks
from stackbuild.settings import DEFAULT_TIMEOUT

# Fewer bytes than this do not count as progress.
PROGRESS_BYTES = 16 << 10
# An exchange that has waited for this long is reported as a task.
_NOTABLE_SECONDS = 5.0

_current: ContextVar[Pace | None] = ContextVar("pace", default=None)


class Stalled(Exception):
    """A server has stopped, or only trickles. No retry follows."""

    def __init__(self, seconds: float) -> None:
        reason = f"it stalled: almost no data moved for {seconds:.0f} s"
        super().__init__(f"{reason} (STACKBUILD_NETWORK_TIMEOUT sets this limit)")


class Pacer:
    """Watches the exchanges of one operation, and remembers the servers that stalled."""

    def __init__(
        self,
        cancellation: Cancellation,
        tasks: Tasks | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self.cancellation = cancellation
        self.tasks = tasks
        self.timeout = timeout
        self.stalled: set[str] = set()

    @contextmanager
    def watch(self, server: str) -> Iterator[Pace]:
        """Span one exchange with all its retries. This thread's connections report to it.

        Raises `Stalled` at once for a server that has stalled, so that no queue waits in turn.
        """
        if server in self.stalled:
            raise Stalled(self.timeout)
        with ExitStack() as cleanup:
            pace = Pace(self, server, cleanup)
            cleanup.callback(_current.reset, _current.set(pace))
            yield pace


def current_pace() -> Pace | None:
    """Return the exchange that this thread is in, if any."""
    return _current.get()


class Pace:
    """The time that one exchange has waited for its server. Our own work does not count."""

    def __init__(self, pacer: Pacer, server: str, cleanup: ExitStack) -> None:
        self.timeout = pacer.timeout
        # How long to block before the next call of `waited`.
        self.tick = min(1.0, pacer.timeout / 10)
        self._pacer = pacer
        self._server = server
        self._cleanup = cleanup
        self._advance: Advance | None = None
        self._total = 0.0
        # The seconds and the bytes since the last progress.
        self._idle = 0.0
        self._bytes = 0
        # The idle seconds of failed attempts.
        self._lost = 0.0
        self._extra: float | None = None

    @property
    def wants_new_connection(self) -> bool:
        """Whether to give up this attempt, in case only its connection is dead.

        This happens once, so that a server that is slow to answer gets the rest of the time.
        """
        share = self._pacer.timeout / 4
        return self._extra is None and self._lost < share <= self._idle

    def allow(self, seconds: float) -> None:
        """Wait for `seconds` longer, since the server has work to do before it can answer."""
        self._extra = seconds

    def moved(self, amount: int) -> None:
        """Record bytes that were sent or received."""
        if self._advance:
            self._advance(amount)
        self._bytes += amount
        if self._bytes >= PROGRESS_BYTES:
            # Only time makes up for lost time, or a burst at each retry would keep it going.
            self._lost = max(self._lost - self._idle, 0)
            self._idle, self._bytes = 0, 0

    def waited(self, seconds: float) -> None:
        """Record time spent waiting. Raises `Stalled` or `Cancelled`."""
        pacer = self._pacer
        self.passed(seconds)
        self._idle += seconds
        is_known = self._server in pacer.stalled and self._idle >= pacer.timeout / 20
        if is_known or self._lost + self._idle >= pacer.timeout + (self._extra or 0):
            pacer.stalled.add(self._server)
            raise Stalled(pacer.timeout + (self._extra or 0))

    def before_retry(self, seconds: float) -> None:
        """End a failed attempt, and pause before the next. Raises `Stalled` or `Cancelled`."""
        self.waited(seconds)
        self._lost += self._idle
        self._idle, self._bytes = 0, 0
        self._pacer.cancellation.sleep(seconds)

    def pause(self, seconds: float) -> None:
        """Pause because the server has asked for it, which is no stall."""
        self.passed(seconds)
        self._pacer.cancellation.sleep(seconds)

    def passed(self, seconds: float) -> None:
        """Record time that does not count towards the timeout. Raises `Cancelled`."""
        self._pacer.cancellation.check()
        self._total += seconds
        tasks, notable = self._pacer.tasks, min(_NOTABLE_SECONDS, self._pacer.timeout / 20)
        if tasks and not self._advance and self._total >= notable:
            self._advance = tasks.start_if_silent(f"wait for {self._server}", self._cleanup)
