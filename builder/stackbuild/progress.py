"""Reporting on long work, and stopping it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """Hears of tasks, from any thread. This one stays silent; subclass it to show them."""

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Advance]:
        """Spans one task. The function yielded is told of each amount of bytes done."""
        yield lambda amount: None


class Cancelled(Exception):
    """Another part of the work failed or was interrupted, so this part gives up."""


class Cancellation:
    """Lets one thread stop the others, since only the main thread sees Ctrl-C."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._actions: list[Callable[[], object]] = []

    def cancel(self) -> None:
        with self._lock:
            self._event.set()
            for action in self._actions:
                action()

    def check(self) -> None:
        if self._event.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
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
