"""Runs each check in its own process, so that a crash or a hang only fails that check."""

from __future__ import annotations

import glob
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Mapping

from smoke_tests.blame import fault_in
from smoke_tests.processes import ending_of, kill_descendants, last_output

_DETAILS = "details.json"
_LOG_LINES = 40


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


def entry_of(name: str, passed: bool, summary: str, start: float) -> dict[str, Any]:
    """Return the report's entry for a check that began at `start` of the monotonic clock."""
    return {
        "name": name,
        "status": "passed" if passed else "failed",
        "summary": summary,
        "seconds": round(time.monotonic() - start, 1),
        "log": "",
    }


def not_run(name: str, reason: str) -> dict[str, Any]:
    return {"name": name, "status": "not-run", "summary": reason, "seconds": 0, "log": ""}


def run_isolated(
    name: str,
    argv: list[str],
    env: Mapping[str, str],
    timeout: float,
    *,
    is_command: bool = False,
    spared: subprocess.Popen[bytes] | None = None,
) -> dict[str, Any]:
    """Run a check in a new process, and return its entry for the report.

    With `is_command`, the check is one of the stack's own commands. It runs in the current
    directory, and only its exit status counts. Afterwards, every process but `spared` is killed.
    """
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
            kill_descendants(process, spared)
        output = last_output(log)
        details_path = Path(directory, _DETAILS)
        details = json.loads(details_path.read_bytes()) if details_path.exists() else {}
    if not passed and "faults" not in details:
        details["faults"] = [fault_in(name, output if output.strip() else summary)]
    lines = [] if passed else output.strip().splitlines()[-_LOG_LINES:]
    return {
        **entry_of(name, passed, summary, start),
        "log": "\n".join(filter(None, lines)),
        **details,
    }


def _outcome(status: int, directory: str, command: str | None) -> tuple[bool, str]:
    results = read_results(directory)
    if results and not results[0][0]:
        return results[0]
    if status < 0 or (status and command is not None):
        return False, f"{command or 'it'} {ending_of(status)}"
    if command is not None:
        return True, command[1:-1]
    if status or not results:
        return False, f"it ended early, with exit status {status}"
    return results[0]
