from __future__ import annotations

import importlib
import os

from smoke_tests.failure import Failed
from smoke_tests.training import Result, Task

TARGETS = {"cpu": "cpu", "cuda": "cuda", "ascend": "npu"}

# Or importing torch would load torch_npu, which needs a driver, for a test on the CPU too.
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
torch = importlib.import_module("torch")


def select(device: str) -> None:
    if device == "ascend":
        importlib.import_module("torch_npu")


def vendor_check(device: str) -> str:
    # torch has no check of its own; its install guide makes a random tensor.
    values = torch.rand(5, 3, device=TARGETS[device])
    if not bool(((values >= 0) & (values < 1)).all()) or values.device.type != TARGETS[device]:
        raise Failed(f"torch.rand gave {values}")
    return f"torch {torch.__version__} makes a tensor on {device}"


def train(task: Task, device: str) -> Result:
    functional, target = torch.nn.functional, TARGETS[device]
    images, targets, kernel, dense = (torch.tensor(array, device=target) for array in task[:4])
    kernel.requires_grad = dense.requires_grad = True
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
