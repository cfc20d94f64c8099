#!/usr/bin/env python3
"""Fuzzes our parsers, and reports unexpected exceptions, hangs and huge allocations."""

import argparse
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.fuzzing import TARGETS

CPU_SECONDS_FOR_ONE = 3
MEMORY_BYTES = 1 << 30


class Hang(BaseException):
    """Signals that one input took too long. It is not an Exception, which a parser might catch."""


def hang(number, frame):
    raise Hang


def fuzz(name, seed, seconds, output):
    """Fuzz one target, and save one input for each place that fails. Return how many there are."""
    target, places, end = TARGETS[name], set(), time.monotonic() + seconds
    for count, content in enumerate(target.inputs(seed), 1):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_FOR_ONE)
        try:
            target.check(content)
        except (Exception, Hang) as problem:
            frames = traceback.extract_tb(problem.__traceback__)
            last = [frames[0], *(one for one in frames if "/stackbuild/" in one.filename)][-1]
            place = f"{type(problem).__name__} at {Path(last.filename).name}:{last.lineno}"
            if place not in places:
                places.add(place)
                output.mkdir(parents=True, exist_ok=True)
                (path := output / f"{name}-{seed}-{count}").write_bytes(content)
                print(f"{path}: {place}: {ascii(str(problem))[:100]}")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if time.monotonic() > end:
            break
    print(f"{name}: {count} inputs, {len(places)} finds", flush=True)
    return len(places)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default all: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=30, help="for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("fuzz-finds"))
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(unknown)}")
    output = options.output.absolute()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, hang)
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        finds = [fuzz(n, options.seed, options.seconds, output) for n in options.targets or TARGETS]
    return int(any(finds))


if __name__ == "__main__":
    sys.exit(main())
