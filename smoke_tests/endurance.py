"""Checks what a job needs after its first steps: workers, evaluation, memory and checkpoints."""

from __future__ import annotations

import gc
import os
from pathlib import Path
from typing import Any

import numpy as np

from smoke_tests.context import Context
from smoke_tests.failure import Failed
from smoke_tests.training import loss_of, make_task

_EPOCHS, _BATCH, _SAMPLES = 2, 8, 32
# A batch is 1 MiB, so that leaking even a part of each batch is easy to detect.
_LARGE_BATCH, _STEPS_IN_WINDOW, _WINDOWS = 2048, 16, 4
_LEAK_BYTES_A_STEP = 256 << 10


class Samples:
    """A dataset whose samples each include the id of the process that loaded them."""

    def __init__(self) -> None:
        self.task = make_task(_SAMPLES)

    def __len__(self) -> int:
        return _SAMPLES

    def __getitem__(self, index: int) -> tuple[Any, Any, Any]:
        return self.task.images[index], self.task.targets[index], np.array([os.getpid()], np.int32)


def check_epochs(context: Context) -> str:
    """Train for two epochs with data loader workers, and evaluate after each."""
    framework, task = context.framework(), make_task(_SAMPLES)
    trainer, workers = framework.Trainer(make_task()), min(2, os.cpu_count() or 1)
    losses, loaders = [], set()
    for epoch in range(_EPOCHS):
        seen = []
        for images, targets, processes in framework.batches(Samples(), _BATCH, workers):
            trainer.step(images, targets)
            seen.append(np.array(images))
            loaders.update(processes.ravel().tolist())
        if not seen or not np.array_equal(np.concatenate(seen), task.images):
            raise Failed(f"the workers did not deliver the dataset in epoch {epoch + 1}")
        # The shape differs from that in training, so a graph has to be compiled again.
        losses.append(trainer.evaluate(task.images, task.targets))
        expected = loss_of(task.images, task.targets, *trainer.weights())
        if not abs(losses[-1] - expected) <= context.tolerance * expected:
            raise Failed(f"evaluation gives the loss {losses[-1]}, but numpy gives {expected}")
    context.require_device(trainer.device())
    if workers > 1 and os.getpid() in loaders:
        raise Failed("the data was loaded in the training process, not by workers")
    if not losses[-1] < losses[0]:
        raise Failed(f"the loss did not fall from epoch to epoch: {losses}")
    return f"{_EPOCHS} epochs with {workers} workers, each followed by evaluation"


def check_memory(context: Context) -> str:
    """Fail if the host's or the device's memory use grows steadily during training."""
    framework, task = context.framework(), make_task(_LARGE_BATCH)
    trainer = framework.Trainer(make_task())
    used: dict[str, list[int]] = {"the host's": [], "the device's": []}
    for _ in range(_WINDOWS + 1):
        for _ in range(_STEPS_IN_WINDOW):
            trainer.step(task.images.copy(), task.targets.copy())
        trainer.evaluate(task.images.copy(), task.targets.copy())
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        used["the host's"].append(pages * os.sysconf("SC_PAGE_SIZE"))
        used["the device's"].append(framework.device_bytes())
    context.require_device(trainer.device())
    for name, sizes in used.items():
        # An allocator grows now and then, but a leak grows in every window.
        least = int(np.diff(sizes).min()) // _STEPS_IN_WINDOW
        if least > _LEAK_BYTES_A_STEP:
            raise Failed(f"{name} memory keeps growing, by {least >> 10} KiB or more in each step")
    return f"memory does not keep growing over {(_WINDOWS + 1) * _STEPS_IN_WINDOW} steps"


def check_checkpoint(context: Context) -> str:
    """Save and load the weights, and check that training continues from them."""
    framework, task = context.framework(), make_task()
    first, second = framework.Trainer(make_task()), framework.Trainer(make_task())
    first.step(task.images, task.targets)
    path = os.path.abspath("weights.ckpt")
    first.save(path)
    second.load(path)
    context.require_device(second.device())
    if np.array_equal(second.weights()[0], task.kernel):
        raise Failed("the weights still have their initial values after the checkpoint was loaded")
    if not all(map(np.array_equal, first.weights(), second.weights())):
        raise Failed("the loaded weights differ from the saved ones")
    losses = [trainer.step(task.images, task.targets) for trainer in (first, second)]
    if not abs(losses[0] - losses[1]) <= context.tolerance * losses[0]:
        raise Failed(f"training continues with the loss {losses[1]}, not {losses[0]}")
    return f"{os.path.getsize(path)} bytes were written and read back, and training continues"
