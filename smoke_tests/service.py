"""Starts the image's service, waits for its health check, and stops it as an engine would."""

from __future__ import annotations

import errno
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from typing import Any, Iterator, Mapping

from smoke_tests.blame import fault_in, has_traceback
from smoke_tests.failure import Failed
from smoke_tests.isolation import entry_of, not_run
from smoke_tests.processes import (
    adopt_orphans,
    die_with_parent,
    ending_of,
    kill_descendants,
    last_output,
)

START, STOP = "service", "service-stop"
# This is how long Kubernetes waits before it kills a container.
_STOP_SECONDS = 30
_PROGRESS_SECONDS = 10
# The exit status with which a shell reports a missing program.
_NOT_FOUND = 127


class Service:
    """One run of the service that build.json describes. Its steps return entries of the report."""

    def __init__(self, record: Mapping[str, Any], env: Mapping[str, str], timeout: float) -> None:
        self._record = record
        self._health = record["healthcheck"]
        # What Python has buffered is lost if the service is killed.
        self._env = {"PYTHONUNBUFFERED": "1", **env}
        self._timeout = timeout
        self._stop_signal = signal.Signals[record["stop_signal"]]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._health_output = ""
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> dict[str, Any]:
        """Start the service, and wait until it is healthy. If it is not, it is killed."""
        start = time.monotonic()
        taken = next(filter(_is_taken, self._record.get("ports", ())), None)
        if taken:
            advice = "stop it, or run the tests in a container that has its own network"
            return not_run(START, f"another process uses port {taken}: {advice}")
        try:
            if not self._health_problem(self._timeout):
                raise Failed(
                    "the health check passes before the service has started, "
                    "so another process answers it or it does not test the service"
                )
            self._health_output = ""
            self.process = subprocess.Popen(
                self._record["command"],
                cwd=self._record["workdir"],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
                preexec_fn=self._act_as_first_process,
            )
            self._wait_until_healthy(self.process)
        except OSError as cause:
            return self._failure(START, f"the service could not be started: {cause}", start)
        except Failed as failure:
            return self._failure(START, str(failure), start)
        return entry_of(START, True, "it started, and passed its health check", start)

    def stop(self) -> dict[str, Any]:
        """Send the stop signal, and wait until the service has ended."""
        start, name = time.monotonic(), self._stop_signal.name
        if not self.process:
            return not_run(STOP, "the service did not become healthy")
        if self.process.poll() is not None:
            summary = f"the service {ending_of(self.process.returncode)} before it was stopped"
            return self._failure(STOP, summary, start)
        self.process.send_signal(self._stop_signal)
        limit = min(_STOP_SECONDS, self._timeout)
        for _ in _polling(limit, f"the service to stop on {name}"):
            if self.process.poll() is not None:
                return entry_of(STOP, True, f"it stopped on {name}", start)
        summary = f"the service still ran {limit:g} s after {name}: handle it, or set `stop_signal`"
        return self._failure(STOP, summary, start)

    def log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def with_log(self, entry: dict[str, Any], offset: int) -> dict[str, Any]:
        """Add the service's output after `offset` to a failed test, which sees only its answers."""
        output = last_output(self._log, offset)
        if entry["status"] == "passed" or not output.strip():
            return entry
        faults = [fault_in(START, output)] if has_traceback(output) else entry["faults"]
        log = f"{entry['log']}\n{_section('the service', output)}".strip()
        return {**entry, "log": log, "faults": faults}

    def close(self) -> None:
        self._kill()
        self._log.close()

    def _act_as_first_process(self) -> None:
        # Its daemons then stay below it, and survive the clean-up after each test.
        adopt_orphans()
        die_with_parent()
        # A shell starts its background jobs with some signals ignored.
        if self._stop_signal != signal.SIGKILL:
            signal.signal(self._stop_signal, signal.SIG_DFL)

    def _wait_until_healthy(self, process: subprocess.Popen[bytes]) -> None:
        health = self._health
        allowed = health["start_period"] + health["retries"] * health["interval"]
        limit, problem = min(allowed, self._timeout), None
        for seconds in _polling(limit, "the service's health check"):
            problem = self._health_problem(max(self._timeout - seconds, 1))
            if process.poll() is not None:
                raise Failed(f"the service {ending_of(process.returncode)} before it was healthy")
            if not problem:
                return
        setting = "--timeout" if limit < allowed else "start_period + retries * interval"
        raise Failed(
            f"the service was not healthy within {limit:g} s ({setting}): "
            f"its health check {problem}"
        )

    def _health_problem(self, seconds_left: float) -> str | None:
        """Run the health check once. Return what went wrong, or None if it passed."""
        limit = min(self._health["timeout"], seconds_left)
        with tempfile.TemporaryFile() as log:
            try:
                check = subprocess.Popen(
                    self._health["command"],
                    cwd=self._record["workdir"],
                    env=self._env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as cause:
                raise Failed(f"the health check could not be started: {cause}") from cause
            try:
                status = check.wait(limit)
                if status == _NOT_FOUND and self.process is None:
                    raise Failed(
                        "the health check runs a program that the image lacks: "
                        "add its package, such as curl, to packages.apt"
                    )
                return ending_of(status) if status else None
            except subprocess.TimeoutExpired:
                return "did not end in time"
            finally:
                kill_descendants(check, spared=self.process)
                self._health_output = last_output(log)

    def _failure(self, name: str, summary: str, start: float) -> dict[str, Any]:
        has_ended = self.process is not None and self.process.poll() is not None
        self._kill()
        output = last_output(self._log)
        # If the service has ended, the health check has nothing to add.
        health_output = "" if has_ended or name == STOP else self._health_output
        sections = (_section("the health check", health_output), _section("the service", output))
        # `repair` compares errors between runs, and other lines of a log often have a time in them.
        cause = next(filter(has_traceback, (output, health_output)), summary)
        return {
            **entry_of(name, False, summary, start),
            "log": "\n".join(filter(None, sections)),
            "faults": [fault_in(name, cause)],
        }

    def _kill(self) -> None:
        if self.process:
            kill_descendants(self.process)
            self.process = None


def _section(title: str, output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    return "\n".join([f"--- {title}", *lines[-30:]]) if lines else ""


def _polling(limit: float, awaited: str) -> Iterator[float]:
    """Yield the seconds that have passed, for the last time after `limit`, and report progress."""
    start, reported = time.monotonic(), 0.0
    while True:
        seconds = time.monotonic() - start
        if seconds - reported >= _PROGRESS_SECONDS:
            print(
                f"waiting for {awaited}: {seconds:.0f} of {limit:g} s", file=sys.stderr, flush=True
            )
            reported = seconds
        yield seconds
        if seconds >= limit:
            return
        # Slow down, so that the checks do not take a CPU from a service that loads a model.
        time.sleep(min(0.05 + seconds / 10, 1))


def _is_taken(port: str) -> bool:
    """Return whether a process listens on `port`, such as 8000/tcp."""
    number, _, protocol = port.partition("/")
    kind = socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM
    with socket.socket(type=kind) as probe:
        # Connections that were closed a moment ago do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, protocol == "tcp")
        try:
            probe.bind(("", int(number)))
        except OSError as cause:
            return cause.errno == errno.EADDRINUSE
    return False
