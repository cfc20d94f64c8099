"""Progress in a log."""

import queue

from stackbuild.cli import display


def test_a_long_task_says_that_it_is_still_running(monkeypatch):
    monkeypatch.setattr(display, "SILENT_SECONDS", 0.01)
    progress, lines = display.LineProgress(), queue.Queue()
    monkeypatch.setattr(progress, "print_line", lines.put)
    with progress.task("download") as advance:
        advance(2048)
        line = lines.get(timeout=60)
    assert line.startswith("download: ") and line.endswith("so far")
