"""Times `stackbuild repair` on built CPU stacks of real packages that do not import.

    python benchmarks/repairs.py DIRECTORY [CASE...]

Each case is a pin as old projects have it, with everything else at its newest version. The table of
known bounds is switched off, so the search has to find each repair.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import STACKBUILD

PADDLE, JAX = "paddle-2.6-cpu", "jax-0.10-cpu"
CASES = {
    "flask": (JAX, ["flask==2.0.3"]),
    "jinja2": (JAX, ["jinja2==2.11.3"]),
    "tensorboardx": (JAX, ["tensorboardX==2.2"]),
    "tensorboard": (JAX, ["tensorboard==2.20.0"]),
    "imbalanced-learn": (PADDLE, ["imbalanced-learn==0.10.1"]),
    "datasets": (JAX, ["datasets==2.14.6"]),
    "hyperopt": (JAX, ["hyperopt==0.2.7"]),
    "sacred": (JAX, ["sacred==0.8.5"]),
    "opencv": (PADDLE, ["opencv-python==4.5.5.64"]),
    "imagecorruptions": (PADDLE, ["imagecorruptions==1.1.2"]),
    "imgaug": (PADDLE, ["imgaug==0.4.0"]),
    "pandas": (PADDLE, ["pandas==2.0.3"]),
    "gensim": (PADDLE, ["gensim==4.3.2"]),
    "pyarrow": (PADDLE, ["pyarrow==12.0.1"]),
    "diffusers": (PADDLE, ["diffusers==0.24.0"]),
}


def stackbuild(command, stack):
    environment = {**os.environ, "STACKBUILD_KNOWN_BOUNDS": "off"}
    argv = [STACKBUILD, command, str(stack), "--json"]
    done = subprocess.run(argv, env=environment, capture_output=True, text=True, check=False)
    stack.with_name(f"{command}.log").write_text(done.stderr)
    return done.returncode, json.loads(done.stdout)


def time_case(directory, name):
    """Return the seconds that the repair took, or None if it made none."""
    parent, pins = CASES[name]
    stack = Path(directory, name, "stack.yaml")
    stack.parent.mkdir(parents=True)
    fields = {"name": name, "extends": parent, "packages": {"pip": pins}}
    stack.write_text(json.dumps({**fields, "platforms": [f"linux/{os.uname().machine}"]}))
    status, result = stackbuild("build", stack)
    start = time.monotonic()
    # The audit may already have found the fault.
    if status in (0, 1):
        status, result = stackbuild("repair", stack)
    seconds = time.monotonic() - start
    if status:
        print(name, "failed:", json.dumps(result["findings"], indent=1), flush=True)
        return None
    repairs = ", ".join(repair["requirement"] for repair in result["repairs"])
    print(
        f"{name}: {repairs or 'no fault'}; {result['trials']} images, {seconds:.0f} s", flush=True
    )
    return seconds if repairs else None


def main(directory, *names):
    times = [time_case(directory, name) for name in names or CASES]
    repaired = [seconds for seconds in times if seconds]
    print(f"{len(repaired)} of {len(times)} repaired, median {statistics.median(repaired):.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
