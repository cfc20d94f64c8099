"""Mocks a framework for the smoke tests, in numpy. FAULT selects a failure to simulate."""

import concurrent.futures
import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from smoke_tests.context import Placed
from smoke_tests.failure import optional_kernel

COMPILER = "numpy"
FAULT = os.environ.get("FAULT", "")
kept = []
state = {"rounds": 0}


def select(device):
    state["device"] = "cpu" if FAULT == "fallback" else device


def vendor_check(device):
    return "fine"


def load_libraries(device):
    for path in os.environ["LIBRARIES"].split():
        ctypes.CDLL(path)


def multiply(left, right):
    product = (left.astype(np.float64) @ right).astype(left.dtype)
    product[5, 7] += FAULT == "product"
    return Placed(product, state["device"])


def multiply_batches(left, right):
    is_outer = left.shape[2] == 1
    if is_outer and FAULT == "no compiler":
        raise RuntimeError("Failed to find C compiler.")
    product = np.einsum("bik,bkj->bij", left, right, dtype=np.float64).astype(left.dtype)
    is_wrong = ("outer product" if is_outer else "batches") == FAULT
    return Placed(product[::-1] if is_wrong else product, state["device"])


def attend(query, key, value, fault="attention"):
    scale = 1 if fault == FAULT else query.shape[-1] ** -0.5
    weights = np.exp(np.einsum("bhif,bhjf->bhij", query, key, dtype=np.float64) * scale)
    result = (weights @ value) / weights.sum(-1)[..., None]
    return Placed(result.astype(query.dtype), state["device"])


def attend_fused(query, key, value):
    with optional_kernel():
        if FAULT == "no fused kernel":
            raise OSError("this GPU is too old\nand more")
        return attend(query, key, value, "fused attention")


def run_compiled(left, right):
    if FAULT == "no compiler":
        raise RuntimeError("No working C++ compiler found")
    result = np.tanh(left * (right + (FAULT != "miscompiled"))).sum(1)
    return Placed(result, state["device"])


def windows_of(images):
    return np.lib.stride_tricks.sliding_window_view(images.astype(np.float64), (3, 3), axis=(2, 3))


def maps_of(images, kernel):
    return np.tensordot(windows_of(images), kernel, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2)


def convolve(images, kernel):
    kernel = kernel[..., ::-1] if FAULT == "convolution" else kernel
    return Placed(maps_of(images, kernel).astype(images.dtype), state["device"])


class Trainer:
    def __init__(self, task, is_parallel=False):
        self.kernel, self.dense = task.kernel, task.dense
        self.rate = task.rate * {"frozen": 0, "gradient": 2}.get(FAULT, 1)
        self.is_parallel = is_parallel and FAULT != "unsynchronised"

    def _forward(self, images, targets):
        features = maps_of(images, self.kernel).clip(0).reshape(len(images), -1)
        return features, features @ self.dense - targets

    def step(self, images, targets):
        features, errors = self._forward(images, targets)
        slope = 2 * errors / errors.size
        through = ((slope @ self.dense.T) * (features > 0)).reshape(len(images), 4, 6, 6)
        gradients = [
            np.tensordot(through, windows_of(images), ((0, 2, 3), (0, 2, 3))),
            features.T @ slope,
        ]
        if self.is_parallel:
            gradients = [
                all_reduce(one).values / int(os.environ["WORLD_SIZE"]) for one in gradients
            ]
        self.kernel, self.dense = (
            self.kernel - self.rate * gradients[0],
            self.dense - self.rate * gradients[1],
        )
        if FAULT == "leak":
            kept.append(images)
        return float((errors**2).mean()) * {"nan": float("nan"), "loss": 2}.get(FAULT, 1)

    def evaluate(self, images, targets):
        return float((self._forward(images, targets)[1] ** 2).mean()) * (
            2 if FAULT == "evaluation" else 1
        )

    def weights(self):
        return self.kernel, self.dense

    def device(self):
        return state["device"]

    def save(self, path):
        with open(path, "wb") as stream:
            np.savez(stream, self.kernel, self.dense)

    def load(self, path):
        if FAULT != "checkpoint":
            self.kernel, self.dense = np.load(path).values()


def load_batch(samples, start, size):
    if FAULT == "worker":
        os.kill(os.getpid(), signal.SIGSEGV)
    return [
        np.stack(column) for column in zip(*(samples[start + n] for n in range(size)), strict=True)
    ]


def batches(samples, size, workers):
    kind = (
        concurrent.futures.ThreadPoolExecutor
        if FAULT == "no workers"
        else concurrent.futures.ProcessPoolExecutor
    )
    with kind(workers) as pool:
        for start in range(0, len(samples), size):
            yield pool.submit(load_batch, samples, start, size).result()


def device_bytes():
    state["rounds"] += 1
    return state["rounds"] << 24 if FAULT == "device leak" else 0


def launch(device, count, command, port):
    job = {"WORLD_SIZE": str(count), "MEETING": os.getcwd()}
    return [(command, {**job, "RANK": str(rank)}) for rank in range(count)]


def join(device):
    rank = int(os.environ["RANK"])
    if FAULT == "hung rank" and rank == 1:
        # The child runs in its own session, as torchrun's ranks do.
        Path(os.environ["STRAY"]).write_text(
            str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        )
        time.sleep(600)
    return (0, 1) if FAULT == "alone" else (rank, int(os.environ["WORLD_SIZE"]))


def all_reduce(values):
    state["rounds"] += 1
    paths = [
        Path(os.environ["MEETING"], f"{state['rounds']}-{n}.npy")
        for n in range(int(os.environ["WORLD_SIZE"]))
    ]
    own = paths[int(os.environ["RANK"])]
    np.save(own.with_suffix(".part.npy"), values)
    own.with_suffix(".part.npy").rename(own)
    while not all(path.exists() for path in paths):
        time.sleep(0.005)
    total = sum(map(np.load, paths))
    if FAULT == "sum":
        total[1 << 17 :] = 0
    return Placed(total, state["device"])


def leave():
    pass
