"""Shows progress on standard error: bars on a terminal, and plain lines in a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stackbuild.fileio import human_size
from stackbuild.progress import Advance, Progress

# Quicker tasks leave no line behind.
_NOTABLE_SECONDS = 1.0


def _summary(label: str, amount: int, seconds: float) -> str:
    return f"{label}: {human_size(amount) + ', ' if amount > 0 else ''}{seconds:.1f} s"


class Lines(Progress):
    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Advance]:
        start, amount = time.monotonic(), 0

        def advance(more: int) -> None:
            nonlocal amount
            amount += more

        yield advance
        if (seconds := time.monotonic() - start) >= _NOTABLE_SECONDS:
            self.say(_summary(label, amount, seconds))

    def say(self, line: str) -> None:
        sys.stderr.write(line + "\n")


class Bars(Lines):
    """Bars show only while a task runs, so they never draw over a command or a question."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bars = progress.Progress(
            progress.TextColumn("{task.description:<48.48}", markup=False),
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.fields[amount]:>10}"),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._lock = threading.Lock()

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Advance]:
        with self._lock:
            self._bars.start()
            bar = self._bars.add_task(label, total=total, amount="")
        done = 0
        try:
            with super().task(label, total) as count:

                def advance(more: int) -> None:
                    nonlocal done
                    done += more
                    count(more)
                    self._bars.update(bar, completed=done, amount=human_size(done))

                yield advance
        finally:
            with self._lock:
                self._bars.remove_task(bar)
                if not self._bars.tasks:
                    self._bars.stop()

    def say(self, line: str) -> None:
        self._bars.console.print(line, markup=False, highlight=False)


def shown_progress() -> Progress:
    return Bars() if sys.stderr.isatty() else Lines()
