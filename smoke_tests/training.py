"""Trains a small convolutional net in the framework and in numpy, and compares the two.

The net: a 3x3 convolution, ReLU, and a dense layer, without biases; mean squared error; plain SGD.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from smoke_tests.context import Context
from smoke_tests.failure import Failed

STEPS = 5


class Task(NamedTuple):
    images: Any  # batch, channel, row, column
    targets: Any  # batch, output
    kernel: Any  # filter, channel, row, column
    dense: Any  # feature, output
    rate: float


def make_task(batch: int = 8) -> Task:
    """New arrays each time: a framework may train in their memory."""
    random = np.random.RandomState(0)

    def sample(scale: float, *shape: int) -> Any:
        return (random.standard_normal(shape) * scale).astype(np.float32)

    images, targets = sample(1, batch, 2, 8, 8), sample(1, batch, 3)
    return Task(images, targets, sample(0.2, 4, 2, 3, 3), sample(0.1, 4 * 6 * 6, 3), 0.02)


def _windows(images: Any) -> Any:
    size = images.shape[-1] - 2
    rows = [[images[:, :, y : y + size, x : x + size] for x in range(3)] for y in range(3)]
    return np.array(rows, np.float64)


def convolved(images: Any, kernel: Any) -> Any:
    return np.einsum("yxbcij,fcyx->bfij", _windows(images), kernel.astype(np.float64))


def loss_of(images: Any, targets: Any, kernel: Any, dense: Any) -> float:
    features = np.maximum(convolved(images, kernel), 0).reshape(len(images), -1)
    return float(((features @ dense - targets) ** 2).mean())


def reference(task: Task) -> tuple[list[float], Any, Any]:
    """The loss before each step, and the kernel and the dense weights after the last."""
    kernel, dense = task.kernel.astype(np.float64), task.dense.astype(np.float64)
    losses = []
    for _ in range(STEPS):
        maps = convolved(task.images, kernel)
        features = np.maximum(maps, 0).reshape(len(maps), -1)
        errors = features @ dense - task.targets
        losses.append(float((errors**2).mean()))
        output_gradient = 2 * errors / errors.size
        maps_gradient = (output_gradient @ dense.T).reshape(maps.shape) * (maps > 0)
        kernel = kernel - task.rate * np.einsum(
            "yxbcij,bfij->fcyx", _windows(task.images), maps_gradient
        )
        dense = dense - task.rate * features.T @ output_gradient
    return losses, kernel, dense


def require_weights(weights: Sequence[Any], task: Task, tolerance: float) -> None:
    """Those that `STEPS` steps on the whole of `task` give."""
    for name, found, expected in zip(("kernel", "dense"), weights, reference(task)[1:]):
        start = getattr(task, name)
        if np.array_equal(found, start):
            raise Failed(f"the {name} weights did not move")
        share = np.abs(found - expected).max() / np.abs(expected - start).max()
        if not share <= tolerance:
            raise Failed(f"the {name} weights differ from numpy's by {share:.1%} of their change")


def check_training(context: Context, mode: str | None = None) -> str:
    framework, task = context.framework(), make_task()
    if mode:
        framework.set_mode(mode)
    trainer = framework.Trainer(make_task())
    losses = [trainer.step(task.images, task.targets) for _ in range(STEPS)]
    context.require_device(trainer.device())
    if not np.isfinite(losses).all():
        raise Failed(f"the loss is not finite in each of {STEPS} steps: {losses}")
    require_weights(trainer.weights(), task, context.tolerance)
    expected = reference(task)[0]
    if not np.allclose(losses, expected, rtol=context.tolerance, atol=0):
        raise Failed(f"the losses {losses} differ from numpy's {expected}")
    return f"the loss fell from {losses[0]:.4f} to {losses[-1]:.4f} in {STEPS} steps, as in numpy"
