"""Runs a program that uses the network, and ends it if its server stalls."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stackbuild.net.activity import Activity
from stackbuild.net.pace import Pace


def run_paced(
    pace: Pace, command: Sequence[str], directory: Path, env: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    """Run `command`, and capture its output. Raises `Stalled` or `Cancelled`.

    On a host that does not show a program's traffic, only the program's own timeouts apply.
    """
    with subprocess.Popen(
        command,
        cwd=directory,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        # Without a terminal, ssh fails in place of waiting for an answer that nobody sees.
        start_new_session=True,
    ) as process:
        activity = Activity(process.pid)
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=pace.tick)
                    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
                change = activity.since_last_call()
                if change is None or change.cpu_seconds > pace.tick / 5:
                    pace.passed(pace.tick)
                else:
                    pace.waited(pace.tick)
                pace.moved(change.amount if change else 0)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
