"""Times `stackbuild audit --prefix` against reading and hashing the environment's files once.

uv venv /tmp/torch && uv pip install --python /tmp/torch torch==2.7.1 numpy
python benchmarks/audit.py /tmp/torch
"""

import hashlib
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 5


def hash_files(prefix):
    size = 0
    for directory, _, names in os.walk(prefix):
        for path in (Path(directory, name) for name in names):
            if not path.is_symlink():
                digest = hashlib.sha256()
                with path.open("rb") as stream:
                    while chunk := stream.read(1 << 20):
                        digest.update(chunk)
                        size += len(chunk)
    return size


def audit(prefix):
    argv = [sys.executable, "-m", "stackbuild", "audit", "--prefix", prefix, "--json"]
    subprocess.run(argv, check=True, capture_output=True)


def seconds(work, prefix):
    start = time.perf_counter()
    work(prefix)
    return time.perf_counter() - start


def main(prefix):
    # This also loads the files into the page cache, for both measurements.
    size = hash_files(prefix)
    rounds = [(seconds(hash_files, prefix), seconds(audit, prefix)) for _ in range(ROUNDS)]
    hashing, auditing = map(statistics.median, zip(*rounds, strict=True))
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(f"{size / 2**30:.1f} GiB: hashing {hashing:.1f} s, audit {auditing:.1f} s", end="")
    print(f" ({auditing / hashing:.2f} times), peak memory {memory} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
