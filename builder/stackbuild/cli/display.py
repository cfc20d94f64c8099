"""Shows progress on standard error: bars on a terminal, and plain lines in a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stackbuild.fileio import human_size
from stackbuild.progress import Advance, Progress

# No line is printed for a task that is quicker than this.
_NOTABLE_SECONDS = 1.0
# In a log, a task that takes longer says that it is still running.
SILENT_SECONDS = 20.0


def _summary(label: str, amount: int, seconds: float) -> str:
    return f"{label}: {human_size(amount) + ', ' if amount > 0 else ''}{seconds:.1f} s"


class LineProgress(Progress):
    """Prints one line for each slow task when it ends, and now and then while it runs."""

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Advance]:
        start, amount = time.monotonic(), 0

        def advance(more: int) -> None:
            nonlocal amount
            amount += more

        def remind() -> None:
            pause = SILENT_SECONDS
            while not ended.wait(pause):
                self.still_running(f"{_summary(label, amount, time.monotonic() - start)} so far")
                pause = min(2 * pause, 3 * SILENT_SECONDS)

        ended = threading.Event()
        threading.Thread(target=remind, daemon=True).start()
        try:
            yield advance
        finally:
            ended.set()
        if (seconds := time.monotonic() - start) >= _NOTABLE_SECONDS:
            self.print_line(_summary(label, amount, seconds))

    def print_line(self, line: str) -> None:
        sys.stderr.write(line + "\n")

    def still_running(self, line: str) -> None:
        self.print_line(line)


class BarProgress(LineProgress):
    """Also draws progress bars, but only while a task runs, so they never cover other output."""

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

    def print_line(self, line: str) -> None:
        self._bars.console.print(line, markup=False, highlight=False)

    def still_running(self, line: str) -> None:
        """Print nothing, since the task's bar shows its time."""


def shown_progress() -> Progress:
    """Return the progress display that suits standard error: bars on a terminal, or else lines."""
    return BarProgress() if sys.stderr.isatty() else LineProgress()
