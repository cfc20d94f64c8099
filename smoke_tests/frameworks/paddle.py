from __future__ import annotations

import paddle
from paddle.nn import functional

from smoke_tests.training import Result, Task
from smoke_tests.vendor import expect_output

TARGETS = {"cpu": "cpu", "cuda": "gpu"}


def select(device: str) -> None:
    paddle.set_device(TARGETS[device])


def vendor_check(device: str) -> str:
    # It falls back to the CPU and still reports success, so the line that names the device counts.
    works = f"works well on 1 {TARGETS[device].upper()}"
    expect_output(paddle.utils.run_check, works, "installed successfully")
    return f"run_check() of Paddle {paddle.__version__} says that it {works}"


def train(task: Task, device: str) -> Result:
    kernel, dense = (
        paddle.create_parameter(
            array.shape, "float32", default_initializer=paddle.nn.initializer.Assign(array)
        )
        for array in (task.kernel, task.dense)
    )
    images, targets = paddle.to_tensor(task.images), paddle.to_tensor(task.targets)
    optimizer = paddle.optimizer.SGD(task.rate, parameters=[kernel, dense])
    losses = []
    for _ in range(task.steps):
        features = functional.relu(functional.conv2d(images, kernel)).flatten(1)
        loss = functional.mse_loss(paddle.matmul(features, dense), targets)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    return losses, kernel.numpy(), dense.numpy()
