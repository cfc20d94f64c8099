"""Loads a dataset in worker processes, for a framework whose data loader has none."""

from __future__ import annotations

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def load_in_workers(samples: Any, size: int, workers: int) -> list[Any]:
    """Return all samples in order. Each worker loads `size` of them at a time."""
    # A framework's threads do not survive a fork.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(samples.__getitem__, range(len(samples)), chunksize=size))
