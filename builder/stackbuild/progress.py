"""Progress reports and cancellation for long-running work."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

Advance = Callable[[int], None]


class Progress:
    """Receives progress reports. This class ignores them; override `task` to show them.

    `task(label, total)` is a context manager that spans one task, and may be called from any
    thread. `total` is the task's size in bytes, or None if it is unknown. It yields a function,
    which is called with the number of bytes done since the last call.
    """

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Advance]:
        """Span one task, and yield a function that receives each further number of bytes done."""
        yield lambda amount: None


class Cancelled(Exception):
    """Stops a thread because another part of the work failed or was interrupted."""


class Cancellation:
    """Lets one thread stop the others, since only the main thread sees Ctrl-C."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._actions: list[Callable[[], object]] = []

    def cancel(self) -> None:
        """Mark the work as cancelled, and run the actions that `calling` has registered."""
        with self._lock:
            self._event.set()
            for action in self._actions:
                action()

    def check(self) -> None:
        """Raise `Cancelled` if the work has been cancelled."""
        if self._event.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        """Wait for `seconds`, but raise `Cancelled` as soon as the work is cancelled."""
        self._event.wait(seconds)
        self.check()

    @contextmanager
    def calling(self, action: Callable[[], object]) -> Iterator[None]:
        """Call `action` if the work is cancelled inside the block, to end a blocking wait."""
        with self._lock:
            self.check()
            self._actions.append(action)
        try:
            yield
        finally:
            with self._lock:
                self._actions.remove(action)


class Tasks:
    """Reports tasks to a `Progress`, and knows whether any is running."""

    def __init__(self, progress: Progress, cancellation: Cancellation) -> None:
        self._progress = progress
        self._cancellation = cancellation
        self._lock = threading.RLock()
        self._running = 0

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Advance]:
        """Report a task. Each advance is also a point at which cancelled work stops."""
        self._cancellation.check()
        self._count(1)
        try:
            with self._progress.task(label, total) as report:

                def advance(amount: int) -> None:
                    self._cancellation.check()
                    report(amount)

                yield advance
        finally:
            self._count(-1)

    def start_if_silent(self, label: str, cleanup: ExitStack) -> Advance | None:
        """Start a task that `cleanup` ends, unless another already shows that work goes on."""
        with self._lock:
            return None if self._running else cleanup.enter_context(self.task(label))

    def _count(self, change: int) -> None:
        with self._lock:
            self._running += change
