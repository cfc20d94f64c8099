"""Runs groups of steps, each group in a process of its own.

Importing a framework takes seconds, so it is done once, and each process is forked from there.
"""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from smoke_tests.imports.steps import Step

_MOST_AT_ONCE = 4
_STEP_SECONDS = 180
_LOG_BYTES = 20_000
_IN_A_NEW_PYTHON = """
import json, sys
sys.path.insert(0, sys.argv[1])
from smoke_tests.imports.processes import run_steps
run_steps(json.loads(sys.argv[2]), sys.argv[3])
"""


class Failure(NamedTuple):
    step: Step
    # What the step printed, with its traceback.
    output: str


def run_groups(groups: Sequence[Sequence[Step]], prelude: str, device: str) -> Iterator[Failure]:
    """Run each group's steps in order, and yield those that fail.

    `prelude` is the code that this process has run already, and that a new one must repeat.
    """
    at_once = min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)
    with tempfile.TemporaryDirectory() as scratch:
        directories = [os.path.join(scratch, str(number)) for number in range(len(groups))]
        running: set[int] = set()
        for group, directory in zip(groups, directories):
            while len(running) >= at_once:
                running.discard(os.wait()[0])
            running.add(_fork([step.code for step in group], directory))
        while running:
            running.discard(os.wait()[0])
        for group, directory in zip(groups, directories):
            yield from _failures(group, directory, prelude, device)


def run_steps(codes: Sequence[str], directory: str) -> None:
    """Run each piece of code, and write its output and its result to files in `directory`."""
    os.makedirs(directory, exist_ok=True)
    os.chdir(directory)
    # Some modules parse the command line when they are imported.
    sys.argv = ["stackbuild-smoke"]
    for number, code in enumerate(codes):
        stem = os.path.join(directory, str(number))
        with open(f"{stem}.log", "wb") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        faulthandler.enable(2, all_threads=False)
        faulthandler.dump_traceback_later(_STEP_SECONDS, exit=True, file=2)
        result = "passed"
        try:
            exec(code, {"__name__": "stackbuild_imports"})
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
            result = "failed"
        for output in filter(None, (sys.__stdout__, sys.__stderr__)):
            output.flush()
        Path(f"{stem}.{result}").touch()
    # A package's threads or exit handlers must not keep the process alive.
    os._exit(0)


def _fork(codes: Sequence[str], directory: str) -> int:
    sys.stdout.flush()
    child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            run_steps(codes, directory)
        finally:
            os._exit(1)
    return child


def _failures(
    group: Sequence[Step], directory: str, prelude: str, device: str
) -> Iterator[Failure]:
    for number, step in enumerate(group):
        stem = os.path.join(directory, str(number))
        if os.path.exists(f"{stem}.failed") and device == "cpu":
            yield Failure(step, _output(stem))
        elif not os.path.exists(f"{stem}.passed"):
            # A fork can crash or hang, and cannot use a device that its parent has opened. So only
            # a new Python's result counts.
            yield from _run_in_a_new_python(group[number:], f"{directory}-again", prelude)
            return


def _run_in_a_new_python(group: Sequence[Step], directory: str, prelude: str) -> Iterator[Failure]:
    codes = json.dumps([prelude, *(step.code for step in group)])
    home = str(Path(__file__).parents[2])
    argv = [sys.executable, "-B", "-c", _IN_A_NEW_PYTHON, home, codes, directory]
    status = subprocess.run(argv, stdin=subprocess.DEVNULL).returncode
    for number, step in enumerate(group, 1):
        stem = os.path.join(directory, str(number))
        if os.path.exists(f"{stem}.failed"):
            yield Failure(step, _output(stem))
        elif not os.path.exists(f"{stem}.passed"):
            ending = f"the process ended with exit status {status}, or hung for {_STEP_SECONDS} s"
            yield Failure(step, f"{_output(stem)}\n{ending}")
            yield from _run_in_a_new_python(group[number:], f"{directory}-again", prelude)
            return


def _output(stem: str) -> str:
    path = Path(f"{stem}.log")
    return path.read_bytes()[-_LOG_BYTES:].decode(errors="replace") if path.exists() else ""
