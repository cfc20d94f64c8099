"""Ends the processes that a check has started, and reads what they left."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import IO

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_KILL_WAIT_SECONDS = 10
_LOG_BYTES = 20_000


def adopt_orphans() -> None:
    """Become the parent of the descendants whose own parent ends."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL), 0, 0, 0)


def ending_of(status: int) -> str:
    """Describe a `returncode`, in words that follow the process's name."""
    if status >= 0:
        return f"ended with exit status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


def last_output(log: IO[bytes], offset: int = 0) -> str:
    """Return the end of `log`, after `offset`. The position of a writer does not change."""
    start = max(offset, os.fstat(log.fileno()).st_size - _LOG_BYTES)
    return os.pread(log.fileno(), _LOG_BYTES, start).decode(errors="replace")


def kill_descendants(
    process: subprocess.Popen[bytes], spared: subprocess.Popen[bytes] | None = None
) -> None:
    """Kill the group of `process`, and all other children of this process except `spared`."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # A process that is stuck in a driver cannot be killed, and must not delay the report.
    deadline = time.monotonic() + _KILL_WAIT_SECONDS
    while time.monotonic() < deadline:
        process.poll()
        children = [child for child in _children() if not spared or child != spared.pid]
        if not children:
            return
        for child in children:
            with contextlib.suppress(ProcessLookupError, ChildProcessError, PermissionError):
                os.kill(child, signal.SIGKILL)
                if child != process.pid:
                    os.waitpid(child, os.WNOHANG)
        time.sleep(0.02)


def _children() -> list[int]:
    found = []
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(Path(path).read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(path.split("/")[2]))
    return found
