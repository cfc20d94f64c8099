"""Implements the smoke tests' operations in MindSpore."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import shutil
from typing import Any, Iterator

import mindspore as ms
import numpy as np
from mindspore import communication, dataset, nn, ops

from smoke_tests.context import Placed
from smoke_tests.failure import NoKernel, optional_kernel
from smoke_tests.ranks import job_size, local_rank
from smoke_tests.training import Task
from smoke_tests.vendor import expect_output

TRAITS = {
    "has_one_build_for_all_devices": True,
    "has_pynative_mode": True,
    "why_no_collectives_on_cpu": "MindSpore has no dependable collectives on the CPU",
}
TARGETS = {"cpu": "CPU", "cuda": "GPU", "ascend": "Ascend"}
BACKENDS = {"cuda": "nccl", "ascend": "hccl"}
COMPILER = "graph mode"

_HAS_ARANGE = not ms.__version__.startswith("1.")
_FLASH_ATTENTION_CHIPS = ("ascend910b", "ascend910_93")


def select(device: str) -> None:
    # In a job, init() gives each rank its device.
    needs_device_id = device != "cpu" and job_size() is None and local_rank() > 0
    options = {"device_id": local_rank()} if needs_device_id else {}
    if hasattr(ms, "set_device"):
        ms.set_device(TARGETS[device], *options.values())
    else:
        ms.set_context(device_target=TARGETS[device], **options)
    set_mode("graph")


def set_mode(mode: str) -> None:
    ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)


def _device() -> str:
    target = ms.get_context("device_target")
    return next((device for device in TARGETS if TARGETS[device] == target), str(target))


def vendor_check(device: str) -> str:
    # run_check() catches every exception, so only its output shows whether it failed.
    platform = [] if ms.__version__.startswith("1.") else [f"on platform [{TARGETS[device]}]"]
    set_mode("pynative")
    expect_output(ms.run_check, "calculation is correct", "successfully", *platform)
    return f"run_check() of MindSpore {ms.__version__} reports success on {TARGETS[device]}"


def load_libraries(device: str) -> None:
    images = np.ones((1, 1, 4, 4), np.float32)
    convolve(images, images[:, :, :3, :3])
    if device == "ascend":
        return
    # Load what the GPU plugin would load if there were a driver. The check reports missing ones.
    plugins = os.path.join(os.path.dirname(ms.__file__), "lib/plugin")
    names = ["libcudnn.so", *glob.glob(f"{glob.escape(plugins)}/gpu*/libnvidia_collective.so")[-1:]]
    for name in names:
        with contextlib.suppress(OSError):
            ctypes.CDLL(name, os.RTLD_LAZY)


def multiply(left: Any, right: Any) -> Placed:
    return Placed(ops.MatMul()(ms.Tensor(left), ms.Tensor(right)).asnumpy(), _device())


def convolve(images: Any, kernel: Any) -> Placed:
    operator = ops.Conv2D(out_channel=len(kernel), kernel_size=3)
    return Placed(operator(ms.Tensor(images), ms.Tensor(kernel)).asnumpy(), _device())


def multiply_batches(left: Any, right: Any) -> Placed:
    return Placed(ops.BatchMatMul()(ms.Tensor(left), ms.Tensor(right)).asnumpy(), _device())


def attend(query: Any, key: Any, value: Any) -> Placed:
    scale = ms.Tensor(np.array([query.shape[-1] ** -0.5], query.dtype))
    scores = ops.BatchMatMul(transpose_b=True)(ms.Tensor(query), ms.Tensor(key))
    weights = ops.Softmax()(ops.Mul()(scores, scale))
    return Placed(ops.BatchMatMul()(weights, ms.Tensor(value)).asnumpy(), _device())


def attend_fused(query: Any, key: Any, value: Any) -> Placed:
    fused = getattr(ops, "flash_attention_score", None)
    if fused is None:
        raise NoKernel("this MindSpore has no flash_attention_score")
    with optional_kernel():
        if (
            _device() != "ascend"
            or query.dtype != np.float16
            or ms._c_expression.MSContext.get_instance().get_ascend_soc_version()
            not in _FLASH_ATTENTION_CHIPS
        ):
            raise NoKernel("MindSpore's kernel is for float16 on Atlas A2 and A3")
        set_mode("pynative")
        _, heads, _, features = query.shape
        inputs = [ms.Tensor(array) for array in (query, key, value)]
        result = fused(*inputs, heads, scalar_value=features**-0.5, input_layout="BNSD")
        return Placed(result.asnumpy(), _device())


class _ToCompile(nn.Cell):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tanh, self.total = ops.Tanh(), ops.ReduceSum()

    def construct(self, left: Any, right: Any) -> Any:
        return self.total(self.tanh(left * right + left), 1)


def run_compiled(left: Any, right: Any) -> Placed:
    # `select` has set graph mode.
    return Placed(_ToCompile()(ms.Tensor(left), ms.Tensor(right)).asnumpy(), _device())


class _Range(nn.Cell):  # type: ignore[misc]
    """Wraps `ops.arange`, since MindSpore 1 fails on it even in a branch that is not taken."""

    def construct(self) -> Any:
        return ops.arange(3)


class Loss(nn.Cell):  # type: ignore[misc]
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.kernel = ms.Parameter(ms.Tensor(task.kernel), name="kernel")
        self.dense = ms.Parameter(ms.Tensor(task.dense), name="dense")
        self.convolve = ops.Conv2D(out_channel=len(task.kernel), kernel_size=3)
        self.relu, self.flatten, self.error = nn.ReLU(), nn.Flatten(), nn.MSELoss()
        self.multiply, self.gather, self.stack = ops.MatMul(), ops.Gather(), ops.Stack(1)
        self.zeros_like = ops.ZerosLike()
        self.range = _Range() if _HAS_ARANGE else nn.Range(0, 3, 1)

    def construct(self, images: Any, targets: Any) -> Any:
        features = self.flatten(self.relu(self.convolve(images, self.kernel)))
        outputs = self.multiply(features, self.dense)
        # These operators change no value, but a mismatched CANN has failed to compile each one.
        outputs = self.gather(outputs, self.range(), 1)
        outputs = self.stack((outputs[:, 0], outputs[:, 1], outputs[:, 2]))
        wanted = self.zeros_like(targets)
        wanted[:, 0:2] = targets[:, 0:2]
        wanted[:, 2:3] = targets[:, 2:3]
        return self.error(outputs, wanted)


class Trainer:
    def __init__(self, task: Task, is_parallel: bool = False) -> None:
        if is_parallel:
            ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
        self._net = Loss(task)
        optimizer = nn.SGD(self._net.trainable_params(), learning_rate=task.rate)
        self._step = nn.TrainOneStepCell(self._net, optimizer)

    def step(self, images: Any, targets: Any) -> float:
        self._step.set_train(True)
        return float(self._step(ms.Tensor(images), ms.Tensor(targets)).asnumpy())

    def evaluate(self, images: Any, targets: Any) -> float:
        self._net.set_train(False)
        return float(self._net(ms.Tensor(images), ms.Tensor(targets)).asnumpy())

    def weights(self) -> tuple[Any, Any]:
        return self._net.kernel.asnumpy().copy(), self._net.dense.asnumpy().copy()

    def device(self) -> str:
        return _device()

    def save(self, path: str) -> None:
        ms.save_checkpoint(self._net, path)

    def load(self, path: str) -> None:
        ms.load_param_into_net(self._net, ms.load_checkpoint(path))


def batches(samples: Any, size: int, workers: int) -> Iterator[list[Any]]:
    columns = ["images", "targets", "process"]
    # Workers reserve shared memory for each queued row, and the last epoch's may not be free yet.
    # Short queues of small rows keep both epochs within Docker's default of 64 MB.
    dataset.config.set_prefetch_size(2)
    source = dataset.GeneratorDataset(
        samples, columns, num_parallel_workers=workers, shuffle=False, max_rowsize=1
    )
    yield from source.batch(size).create_tuple_iterator(num_epochs=1, output_numpy=True)


def device_bytes() -> int:
    """Return the device memory in use, or 0 on the CPU and before MindSpore 2.3."""
    module = getattr(ms, "runtime", None) or getattr(ms, "hal", None)
    is_reported = _device() != "cpu" and hasattr(module, "memory_allocated")
    return int(module.memory_allocated()) if module and is_reported else 0


def launch(
    device: str, count: int, command: list[str], port: int
) -> list[tuple[list[str], dict[str, str]]]:
    if shutil.which("msrun"):
        options = [f"--worker_num={count}", f"--local_worker_num={count}", f"--master_port={port}"]
        script = command[next(n for n, word in enumerate(command) if word.endswith(".py")) :]
        return [(["msrun", *options, "--join=True", "--log_dir=logs", *script], {})]
    if shutil.which("mpirun"):
        return [
            (["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(count), *command], {})
        ]
    # Do what msrun does, for releases that do not have it.
    job = {"MS_WORKER_NUM": str(count), "MS_SCHED_HOST": "127.0.0.1", "MS_SCHED_PORT": str(port)}
    workers = [
        {"MS_ROLE": "MS_WORKER", "MS_NODE_ID": str(n), "DEVICE_ID": str(n)} for n in range(count)
    ]
    return [(command, {**job, **own}) for own in ({"MS_ROLE": "MS_SCHED"}, *workers)]


def join(device: str) -> tuple[int, int]:
    communication.init(BACKENDS[device])
    if os.environ.get("MS_ROLE") == "MS_SCHED":
        # The scheduler only connects the ranks, and waits for them when it exits.
        raise SystemExit(0)
    return communication.get_rank(), communication.get_group_size()


class _Sum(nn.Cell):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.reduce = ops.AllReduce()

    def construct(self, values: Any) -> Any:
        return self.reduce(values)


def all_reduce(values: Any) -> Placed:
    return Placed(_Sum()(ms.Tensor(values)).asnumpy(), _device())


def leave() -> None:
    """Do nothing, since MindSpore releases the group when the process ends."""
