"""Trains a small convolutional net in the framework and in numpy, and compares the two.

The net: a 3x3 convolution, ReLU, and a dense layer, without biases; mean squared error; plain SGD.
"""

from __future__ import annotations

from typing import Any, Callable, List, NamedTuple, Tuple

import numpy as np

from smoke_tests.failure import Failed

# As a share of the loss, and of how far the weights moved. Accelerators multiply in half precision.
CPU_TOLERANCE = 0.01
ACCELERATOR_TOLERANCE = 0.1


class Task(NamedTuple):
    images: Any  # batch, channel, row, column
    targets: Any  # batch, output
    kernel: Any  # filter, channel, row, column
    dense: Any  # feature, output
    rate: float
    steps: int


# The loss before each step, and the kernel and the dense weights after the last.
Result = Tuple[List[float], Any, Any]


def make_task() -> Task:
    random = np.random.RandomState(0)

    def sample(scale: float, *shape: int) -> Any:
        return (random.standard_normal(shape) * scale).astype(np.float32)

    images, targets = sample(1, 8, 2, 8, 8), sample(1, 8, 3)
    return Task(images, targets, sample(0.2, 4, 2, 3, 3), sample(0.1, 4 * 6 * 6, 3), 0.02, 5)


def reference(task: Task) -> Result:
    images = task.images.astype(np.float64)
    kernel, dense = task.kernel.astype(np.float64), task.dense.astype(np.float64)
    rows = [[images[:, :, y : y + 6, x : x + 6] for x in range(3)] for y in range(3)]
    windows = np.array(rows)
    losses = []
    for _ in range(task.steps):
        convolved = np.einsum("yxbcij,fcyx->bfij", windows, kernel)
        features = np.maximum(convolved, 0).reshape(len(images), -1)
        errors = features @ dense - task.targets
        losses.append(float((errors**2).mean()))
        output_gradient = 2 * errors / errors.size
        convolved_gradient = (output_gradient @ dense.T).reshape(convolved.shape) * (convolved > 0)
        kernel = kernel - task.rate * np.einsum("yxbcij,bfij->fcyx", windows, convolved_gradient)
        dense = dense - task.rate * features.T @ output_gradient
    return losses, kernel, dense


def check_training(train: Callable[[Task, str], Result], device: str) -> str:
    tolerance = CPU_TOLERANCE if device == "cpu" else ACCELERATOR_TOLERANCE
    task = make_task()
    # The framework gets arrays of its own: it may train in their memory.
    losses, *weights = train(make_task(), device)
    expected_losses, *expected_weights = reference(task)
    if len(losses) != task.steps or not np.isfinite(losses).all():
        raise Failed(f"the loss is not finite in each of {task.steps} steps: {losses}")
    for index, name in enumerate(("kernel", "dense")):
        start, expected = getattr(task, name), expected_weights[index]
        if np.array_equal(weights[index], start):
            raise Failed(f"the {name} weights did not move")
        share = np.abs(weights[index] - expected).max() / np.abs(expected - start).max()
        if not share <= tolerance:
            raise Failed(f"the {name} weights differ from numpy's by {share:.1%} of their change")
    if not np.allclose(losses, expected_losses, rtol=tolerance, atol=0):
        raise Failed(f"the losses {losses} differ from numpy's {expected_losses}")
    return (
        f"the loss fell from {losses[0]:.4f} to {losses[-1]:.4f} in {task.steps} steps, as in numpy"
    )
