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
    """A batch of data, the initial weights, and the learning rate."""

    images: Any  # batch, channel, row, column
    targets: Any  # batch, output
    kernel: Any  # filter, channel, row, column
    dense: Any  # feature, output
    rate: float


def make_task(batch: int = 8) -> Task:
    """Return the same task in new arrays each time, since a framework may modify them in place."""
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
    """Return a 3x3 convolution without padding, computed by numpy in float64."""
    return np.einsum("yxbcij,fcyx->bfij", _windows(images), kernel.astype(np.float64))


def loss_of(images: Any, targets: Any, kernel: Any, dense: Any) -> float:
    features = np.maximum(convolved(images, kernel), 0).reshape(len(images), -1)
    return float(((features @ dense - targets) ** 2).mean())


def reference(task: Task) -> tuple[list[float], Any, Any]:
    """Train in numpy, and return the loss before each step, the final kernel and dense weights."""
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
    """Fail unless `weights` match those that numpy gets after `STEPS` steps on all of `task`."""
    for name, found, expected in zip(("kernel", "dense"), weights, reference(task)[1:]):
        start = getattr(task, name)
        if np.array_equal(found, start):
            raise Failed(f"the {name} weights did not move")
        error = np.abs(found - expected).max() / np.abs(expected - start).max()
        if not error <= tolerance:
            raise Failed(f"the {name} weights differ from numpy's by {error:.1%} of their change")


def check_training(context: Context, mode: str | None = None) -> str:
    """Train for a few steps, and compare the losses and the weights with numpy's."""
    framework, task = context.framework(), make_task()
    if mode:
        framework.set_mode(mode)
    trainer = framework.Trainer(make_task())
    losses = [trainer.step(task.images, task.targets) for _ in range(STEPS)]
    context.require_device(trainer.device())
    if not np.isfinite(losses).all():
        raise Failed(f"the loss is not finite in at least one of {STEPS} steps: {losses}")
    require_weights(trainer.weights(), task, context.tolerance)
    expected = reference(task)[0]
    if not np.allclose(losses, expected, rtol=context.tolerance, atol=0):
        raise Failed(f"the losses {losses} differ from numpy's {expected}")
    return f"the loss fell from {losses[0]:.4f} to {losses[-1]:.4f} in {STEPS} steps, as in numpy"
