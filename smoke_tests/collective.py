"""Checks an all-reduce and data-parallel training, in the current job or over ranks it starts."""

from __future__ import annotations

import glob
import os
import socket
import subprocess
import time

import numpy as np

from smoke_tests.context import Context
from smoke_tests.failure import Failed
from smoke_tests.isolation import read_results
from smoke_tests.ranks import job_size
from smoke_tests.training import STEPS, make_task, require_weights

# This is 4 MiB. Small collectives use another code path, and can pass where large ones crash.
_VALUES = 1 << 20
_BATCH = 8


def check_collective(context: Context) -> str:
    """Join the job that this process was launched in, or else start a local one."""
    size = job_size()
    return _launch(context) if size is None else _run_rank(context, size)


def _run_rank(context: Context, expected_size: int) -> str:
    framework = context.framework()
    rank, size = framework.join(context.device)
    if size != expected_size:
        raise Failed(f"the job has {expected_size} ranks, but this one sees {size}")
    pattern = (np.arange(_VALUES) % 251).astype(np.float32)
    total = framework.all_reduce(pattern * (rank + 1))
    context.require_device(total.device)
    if not np.allclose(total.values, pattern * (size * (size + 1) // 2), rtol=1e-5):
        raise Failed(f"rank {rank} got a wrong sum from the all-reduce")
    task, own = make_task(_BATCH * size), slice(_BATCH * rank, _BATCH * (rank + 1))
    trainer = framework.Trainer(make_task(_BATCH * size), is_parallel=True)
    for _ in range(STEPS):
        trainer.step(task.images[own], task.targets[own])
    require_weights(trainer.weights(), task, context.tolerance)
    framework.leave()
    ranks = f"{size} ranks" if size > 1 else "one rank"
    return f"an all-reduce of {4 * _VALUES >> 20} MiB and data-parallel steps over {ranks}"


def _launch(context: Context) -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    directory = os.path.abspath("ranks")
    os.mkdir(directory)
    command = [*context.command, "--results", directory]
    launches = context.framework().launch(context.device, context.ranks, command, port)
    processes = [subprocess.Popen(argv, env={**os.environ, **env}) for argv, env in launches]
    # A rank that has failed leaves the others waiting for it.
    while any(process.poll() is None for process in processes):
        if any(process.poll() for process in processes) or not all(
            ok for ok, _ in read_results(directory)
        ):
            break
        time.sleep(0.1)
    # Some launchers log their ranks to files. Paddle's other logs list all environment variables.
    for path in sorted(glob.glob("logs/worker*")):
        with open(path, errors="replace") as stream:
            print(f"--- {path}", *stream.readlines()[-15:], sep="\n", flush=True)
    results = read_results(directory)
    for passed, summary in results:
        if not passed:
            raise Failed(summary)
    status = next((process.returncode for process in processes if process.returncode), 0)
    if status or len(results) != context.ranks:
        raise Failed(f"{len(results)} of {context.ranks} ranks finished (exit status {status})")
    return results[0][1]
