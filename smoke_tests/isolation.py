"""Runs each check in its own process, so that a crash or a hang only fails that check."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Mapping

from smoke_tests.blame import fault_in

_DETAILS = "details.json"
_LOG_LINES = 40
_SET_CHILD_SUBREAPER = 36
_KILL_WAIT_SECONDS = 10


def write_result(directory: str, passed: bool, summary: str) -> None:
    """Write this process's result to a file, since exit status 0 alone does not prove a pass."""
    path = os.path.join(directory, str(os.getpid()))
    Path(path).write_text(json.dumps([passed, summary]), "utf-8")
    os.rename(path, f"{path}.result")


def write_details(directory: str, details: Mapping[str, Any]) -> None:
    """Write further keys of the check's entry in the report."""
    if details:
        Path(directory, _DETAILS).write_text(json.dumps(details), "utf-8")


def read_results(directory: str) -> list[tuple[bool, str]]:
    """Return whether each process that wrote a result passed, and its summary."""
    paths = sorted(glob.glob(os.path.join(glob.escape(directory), "*.result")))
    return [tuple(json.loads(Path(path).read_text("utf-8"))) for path in paths]


def run_isolated(
    name: str, argv: list[str], env: Mapping[str, str], timeout: float, *, is_command: bool = False
) -> dict[str, Any]:
    """Run a check in a new process, and return its entry for the report.

    With `is_command`, the check is one of the stack's own commands. It runs in the current
    directory, and only its exit status counts.
    """
    # Adopt orphans, so that ranks which a launcher starts in new sessions can be killed too.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    shown = f"`{'; '.join(argv[-1].strip().splitlines())[:80]}`" if is_command else None
    start = time.monotonic()
    # Use a temporary directory, since frameworks leave files in the working directory.
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv if is_command else [*argv, "--results", directory],
            cwd=None if is_command else directory,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            passed, summary = _outcome(process.wait(timeout), directory, shown)
        except subprocess.TimeoutExpired:
            passed, summary = False, f"{shown or 'it'} did not end within {timeout:g} s (--timeout)"
        finally:
            _kill_descendants(process)
        log.seek(max(0, log.seek(0, os.SEEK_END) - 20_000))
        output = log.read().decode(errors="replace")
        details_path = Path(directory, _DETAILS)
        details = json.loads(details_path.read_bytes()) if details_path.exists() else {}
    if not passed and "faults" not in details:
        details["faults"] = [fault_in(name, output if output.strip() else summary)]
    lines = output.strip().splitlines()
    return {
        "name": name,
        "status": "passed" if passed else "failed",
        "summary": summary,
        "seconds": round(time.monotonic() - start, 1),
        "log": "" if passed else "\n".join(filter(None, lines[-_LOG_LINES:])),
        **details,
    }


def _outcome(status: int, directory: str, command: str | None) -> tuple[bool, str]:
    results = read_results(directory)
    if results and not results[0][0]:
        return results[0]
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        return False, f"{command or 'it'} was killed by {names.get(-status, f'signal {-status}')}"
    if command is not None:
        failure = f"{command} ended with exit status {status}"
        return (False, failure) if status else (True, command[1:-1])
    if status or not results:
        return False, f"it ended early, with exit status {status}"
    return results[0]


def _kill_descendants(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # A process that is stuck in a driver cannot be killed, and must not delay the report.
    deadline = time.monotonic() + _KILL_WAIT_SECONDS
    while time.monotonic() < deadline:
        process.poll()
        children = _children()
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
