"""Times `stackbuild explain` on generated logs of growing size, and on one very long line.

Usage: python benchmarks/explain.py [DIRECTORY]   (it needs 1 GB there)
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MB = 10**6
FAILURE = b"RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n"


def ordinary(rng):
    """Return a megabyte of a job's output, with colours, warnings and non-fatal errors."""
    lines = []
    for step in range(10_000):
        stamp = f"2026-01-01 10:{step % 60:02}:00,{step % 1000:03}"
        figures = f"epoch 3, step {step}, loss: {rng.random():.5f}, torch memory 812 MB"
        lines.append(f"[rank{step % 8}]: {stamp} \x1b[32mINFO\x1b[0m {figures}")
        if step % 100 == 0:
            lines.append(
                f"{stamp} UserWarning: /venv/lib/python3.9/site-packages/torch/nn/a.py: 已弃用"
            )
            lines.append(f"ValueError: sample {step} was skipped")
    return "\n".join(lines).encode()[: MB - 1].rpartition(b"\n")[0].ljust(MB - 1) + b"\n"


def measure(path, piece, megabytes):
    """Write a log, and return the seconds and the peak megabytes that explaining it takes."""
    with path.open("wb") as stream:
        stream.writelines([piece] * megabytes)
        stream.write(FAILURE)
    start = time.monotonic()
    argv = [sys.executable, "-m", "stackbuild", "explain", path, "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    assert b'"cause": "device-memory"' in output, output
    return time.monotonic() - start, usage.ru_maxrss * 1024 / MB


def main():
    usual = ordinary(random.Random(1))
    near_misses = b"For 'A', the index, Assertion module 'torch. libcudnn Error: " * 40
    near_misses += b"." * 700 + b" must be in range has no attribute undefined symbol " + b"." * 700
    runs = [(f"{size} MB", usual, size) for size in (1, 10, 100, 1000)]
    runs += [
        ("50 MB on one line", usual.replace(b"\n", b" "), 50),
        ("50 MB of one letter", b"a" * MB, 50),
        ("50 MB of near misses, on one line", (near_misses * 300)[:MB], 50),
    ]
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as directory:
        for title, piece, megabytes in runs:
            seconds, memory = measure(Path(directory, "log"), piece, megabytes)
            print(f"{title:36}{seconds:7.1f} s{memory:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
