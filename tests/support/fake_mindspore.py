"""Stands in for smoke_tests.frameworks' view of MindSpore, with the fault that FAULT names."""

import os
import signal
import time

import numpy as np

FAULT = os.environ.get("FAULT", "")
__version__ = "2.0.0"
GRAPH_MODE = 0

if FAULT == "import":
    raise AttributeError("module 'PIL.Image' has no attribute 'ANTIALIAS'")


def set_context(**options):
    pass


def run_check():
    if FAULT == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if FAULT == "exit":
        os._exit(0)
    if FAULT == "hang":
        time.sleep(600)
    if FAULT == "run_check":
        print("MindSpore running check failed.")
        return
    target = "GPU" if FAULT == "device" else "CPU"
    print(f"The calculation is correct, installed on platform [{target}] successfully!")


class Tensor:
    def __init__(self, value, name=None):
        self.value = getattr(value, "value", value)

    def asnumpy(self):
        return self.value


Parameter = Tensor


class Cell:
    def __init__(self, *arguments, **options):
        self.options = options

    def trainable_params(self):
        return []


class TrainOneStepCell:
    """Takes its gradients by finite differences, so that it shares no formula with the check."""

    def __init__(self, net, optimizer):
        self.net = net
        self.rate = optimizer.options["learning_rate"] * {"frozen": 0, "gradient": 2}.get(FAULT, 1)

    def __call__(self, images, targets):
        windows = np.lib.stride_tricks.sliding_window_view(images.value, (3, 3), axis=(2, 3))
        kernel, dense = (p.value.astype(np.float64) for p in (self.net.kernel, self.net.dense))

        def loss():
            convolved = np.tensordot(windows, kernel, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2)
            return ((convolved.clip(0).reshape(8, -1) @ dense - targets.value) ** 2).mean()

        before = loss()
        for parameter, weights in ((self.net.kernel, kernel), (self.net.dense, dense)):
            gradient = np.zeros_like(weights)
            for index in np.ndindex(weights.shape):
                weights[index] += 1e-7
                gradient[index] = (loss() - before) / 1e-7
                weights[index] -= 1e-7
            parameter.value = parameter.value - self.rate * gradient
        return Tensor({"nan": float("nan"), "loss": before * 2}.get(FAULT, before))


class nn:
    Cell = ReLU = Flatten = MSELoss = SGD = Cell
    TrainOneStepCell = TrainOneStepCell


class ops:
    Conv2D = MatMul = Cell
