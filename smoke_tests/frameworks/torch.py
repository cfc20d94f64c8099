from __future__ import annotations

import torch
from torch.nn import functional

from smoke_tests.failure import Failed
from smoke_tests.training import Result, Task


def select(device: str) -> None:
    """The CPU is torch's default."""


def vendor_check(device: str) -> str:
    # torch has no check of its own; its install guide makes a random tensor.
    values = torch.rand(5, 3, device=device)
    if not bool(((values >= 0) & (values < 1)).all()) or values.device.type != device:
        raise Failed(f"torch.rand gave {values}")
    return f"torch {torch.__version__} makes a tensor on {device}"


def train(task: Task) -> Result:
    kernel, dense = (torch.tensor(a, requires_grad=True) for a in (task.kernel, task.dense))
    images, targets = torch.tensor(task.images), torch.tensor(task.targets)
    optimizer = torch.optim.SGD([kernel, dense], lr=task.rate)
    losses = []
    for _ in range(task.steps):
        features = functional.relu(functional.conv2d(images, kernel)).flatten(1)
        loss = functional.mse_loss(features @ dense, targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, kernel.detach().cpu().numpy(), dense.detach().cpu().numpy()
