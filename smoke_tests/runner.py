"""Runs each check in a process of its own, so that a crash or a hang is only a failed check."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from typing import Any

from smoke_tests.checks import CHECKS
from smoke_tests.failure import Failed
from smoke_tests.records import DEFAULT_FOLDER, Records

RESULT_FILE = "result.json"
LOG_LINES = 40


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("stackbuild-smoke", description="Test that this image trains.")
    parser.add_argument(
        "--device", choices=["cpu", "cuda", "ascend"], help="default: the image's own"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each check")
    parser.add_argument("--records", default=DEFAULT_FOLDER, help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=list(CHECKS), help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.device = arguments.device or Records(arguments.records).build["device"]
    return arguments


def run_here(arguments: argparse.Namespace) -> int:
    """The child's side. The result goes to a file: exit status 0 alone proves nothing."""
    path = os.path.abspath(RESULT_FILE)
    try:
        passed, summary = True, CHECKS[arguments.only](Records(arguments.records), arguments.device)
    except Failed as failure:
        passed, summary = False, str(failure)
    except Exception as failure:
        traceback.print_exc()
        first_line = (str(failure).strip().splitlines() or [""])[0]
        passed, summary = False, f"{type(failure).__name__}: {first_line}"
    with open(path, "w", encoding="utf-8") as stream:
        json.dump([passed, summary], stream)
    return 0


def run_apart(name: str, arguments: argparse.Namespace) -> dict[str, Any]:
    entry = os.path.join(os.path.dirname(os.path.abspath(__file__)), "__main__.py")
    argv = [sys.executable, "-B", "-X", "faulthandler", entry, "--only", name]
    argv += ["--device", arguments.device, "--records", os.path.abspath(arguments.records)]
    start = time.monotonic()
    # Frameworks drop files where they run.
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            passed, summary = outcome(process.wait(arguments.timeout), folder)
        except subprocess.TimeoutExpired:
            passed, summary = False, f"it did not end within {arguments.timeout:g} s"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - 20_000))
        lines = log.read().decode(errors="replace").strip().splitlines()
    return {
        "name": name,
        "status": "passed" if passed else "failed",
        "summary": summary,
        "seconds": round(time.monotonic() - start, 1),
        "log": "" if passed else "\n".join(lines[-LOG_LINES:]),
    }


def outcome(status: int, folder: str) -> tuple[bool, str]:
    if status < 0:
        return False, f"it was killed by {signal.Signals(-status).name}"
    path = os.path.join(folder, RESULT_FILE)
    if status or not os.path.exists(path):
        return False, f"it ended early, with exit status {status}"
    with open(path, encoding="utf-8") as stream:
        passed, summary = json.load(stream)
    return passed, summary


def main() -> int:
    arguments = parse_arguments()
    if arguments.only:
        return run_here(arguments)
    checks = []
    for name in CHECKS:
        checks.append(run_apart(name, arguments))
        if not arguments.json:
            print(
                "{status:<7} {name:<13} {summary}\n{log}".format(**checks[-1]).strip(), flush=True
            )
    passed = all(check["status"] == "passed" for check in checks)
    if arguments.json:
        build_id = Records(arguments.records).build["build_id"]
        report = {"build_id": build_id, "device": arguments.device, "passed": passed}
        print(json.dumps({**report, "checks": checks}, indent=2))
    return 0 if passed else 1
