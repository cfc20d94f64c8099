from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import nn, ops

from smoke_tests.training import Result, Task
from smoke_tests.vendor import expect_output

TARGETS = {"cpu": "CPU", "cuda": "GPU", "ascend": "Ascend"}


def select(device: str) -> None:
    if hasattr(ms, "set_device"):
        ms.set_device(TARGETS[device])
    else:
        ms.set_context(device_target=TARGETS[device])


def vendor_check(device: str) -> str:
    # It catches every exception, so it returns in the same way when it has failed.
    platform = [] if ms.__version__.startswith("1.") else [f"on platform [{TARGETS[device]}]"]
    expect_output(ms.run_check, "calculation is correct", "successfully", *platform)
    return f"run_check() of MindSpore {ms.__version__} reports success on {TARGETS[device]}"


class Loss(nn.Cell):  # type: ignore[misc]
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.kernel = ms.Parameter(ms.Tensor(task.kernel), name="kernel")
        self.dense = ms.Parameter(ms.Tensor(task.dense), name="dense")
        self.convolve = ops.Conv2D(out_channel=len(task.kernel), kernel_size=3)
        self.relu = nn.ReLU()
        self.flatten = nn.Flatten()
        self.multiply = ops.MatMul()
        self.error = nn.MSELoss()

    def construct(self, images: Any, targets: Any) -> Any:
        features = self.flatten(self.relu(self.convolve(images, self.kernel)))
        return self.error(self.multiply(features, self.dense), targets)


def train(task: Task, device: str) -> Result:
    ms.set_context(mode=ms.GRAPH_MODE)
    net = Loss(task)
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), learning_rate=task.rate))
    images, targets = ms.Tensor(task.images), ms.Tensor(task.targets)
    losses = [float(step(images, targets).asnumpy()) for _ in range(task.steps)]
    return losses, net.kernel.asnumpy(), net.dense.asnumpy()
