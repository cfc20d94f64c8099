"""Implements the smoke tests' operations in TensorFlow and Keras."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import json
import os
import re
import shutil
import socket
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from smoke_tests.context import Placed
from smoke_tests.failure import Failed, NoKernel
from smoke_tests.ranks import local_rank
from smoke_tests.training import Task
from smoke_tests.workers import load_in_workers

TRAITS = {"has_one_build_for_all_devices": True}
COMPILER = "XLA"

# Without any one of these, TensorFlow ignores the GPUs. cuBLAS itself links to cuBLASLt.
_NEEDED_LIBRARIES = ("cudart", "cublas", "cufft", "cusolver", "cusparse", "cudnn")
_CUDA_ROOT = "/usr/local/cuda"
# Keras puts the channels last, and numpy's reference puts them first.
_TO_CHANNELS_LAST, _TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_TO_KERAS_KERNEL, _FROM_KERAS_KERNEL = (2, 3, 1, 0), (3, 2, 0, 1)

# An image may have set Keras to another backend.
os.environ["KERAS_BACKEND"] = "tensorflow"
tf = importlib.import_module("tensorflow")
_strategy: Any = None


def select(device: str) -> None:
    """Choose the visible GPU without starting the runtime, since `join` must run before that."""
    if device == "ascend":
        raise Failed("TensorFlow has no build for Ascend")
    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")
        return
    if not tf.test.is_built_with_cuda():
        raise Failed(f"this TensorFlow {tf.__version__} is not built with CUDA")
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        # TensorFlow does not say which library it lacks.
        _open_needed_libraries()
        raise Failed(f"TensorFlow {tf.__version__} finds no GPU, and would run on the CPU")
    own = gpus[local_rank() % len(gpus)]
    tf.config.set_visible_devices(own, "GPU")
    # Otherwise each process reserves most of a GPU's memory, which other jobs may need.
    tf.config.experimental.set_memory_growth(own, True)


def _placed(tensor: Any) -> Placed:
    kind = tf.DeviceSpec.from_string(tensor.device).device_type
    return Placed(tensor.numpy(), "cuda" if kind == "GPU" else kind.lower())


def vendor_check(device: str) -> str:
    # This is the test in TensorFlow's installation guide.
    total, used = _placed(tf.reduce_sum(tf.random.normal([1000, 1000])))
    if not np.isfinite(total) or not total or used != device:
        raise Failed(f"the sum of a random tensor is {total} on {used}")
    return f"TensorFlow {tf.__version__} sums a random tensor on {device}"


def load_libraries(device: str) -> None:
    images = np.ones((1, 1, 4, 4), np.float32)
    used = convolve(images, images[:, :, :3, :3]).device
    if used != device:
        raise Failed(f"{device} was requested, but the framework used {used}")
    # TensorFlow opens these only once it has a GPU, and NCCL only for a collective.
    _open_needed_libraries()
    with contextlib.suppress(OSError):
        ctypes.CDLL("libnccl.so.2")
    if device == "cpu":
        _find_compiler()


def _open_needed_libraries() -> None:
    """Open CUDA's libraries by the versioned names that this build was configured with."""
    headers = Path(tf.sysconfig.get_include()).glob("external/local_config_cuda/**/cuda_config.h")
    text = "".join(header.read_text() for header in headers)
    versions = dict(re.findall(r'#define TF_(\w+)_VERSION "([\d.]+)"', text))
    for stem in _NEEDED_LIBRARIES:
        version = versions.get(stem.upper())
        name = f"lib{stem}.so.{version}" if version else f"lib{stem}.so"
        try:
            _open_library(name, stem)
        except OSError as cause:
            raise Failed(f"TensorFlow ignores the GPUs without {name}: {cause}") from None


def _open_library(name: str, stem: str) -> None:
    try:
        ctypes.CDLL(name)
    except OSError:
        # TensorFlow's RUNPATH then leads to NVIDIA's wheel.
        wheel = "cuda_runtime" if stem == "cudart" else stem
        path = Path(str(tf.__file__)).parents[1] / "nvidia" / wheel / "lib" / name
        if not path.exists():
            raise
        ctypes.CDLL(str(path))


def _find_compiler() -> None:
    """Fail unless XLA will find what it needs on a GPU, where Keras uses it by default."""
    roots = re.findall(r"--xla_gpu_cuda_data_dir=(\S+)", os.environ.get("XLA_FLAGS", ""))
    roots.append(_CUDA_ROOT)
    if not any(map(shutil.which, ("ptxas", *(f"{root}/bin/ptxas" for root in roots)))):
        raise Failed(f"XLA needs ptxas on a GPU, but neither PATH nor {_CUDA_ROOT}/bin has it")
    if not any(os.path.isfile(f"{root}/nvvm/libdevice/libdevice.10.bc") for root in roots):
        raise Failed(f"XLA needs libdevice on a GPU, but {_CUDA_ROOT}/nvvm/libdevice lacks it")


def multiply(left: Any, right: Any) -> Placed:
    return _placed(tf.matmul(left, right))


def convolve(images: Any, kernel: Any) -> Placed:
    inputs = images.transpose(_TO_CHANNELS_LAST), kernel.transpose(_TO_KERAS_KERNEL)
    maps, used = _placed(tf.nn.conv2d(*inputs, strides=1, padding="VALID"))
    return Placed(maps.transpose(_TO_CHANNELS_FIRST), used)


def multiply_batches(left: Any, right: Any) -> Placed:
    return multiply(left, right)


def attend(query: Any, key: Any, value: Any) -> Placed:
    scores = tf.matmul(query, key, transpose_b=True) * query.shape[-1] ** -0.5
    return _placed(tf.matmul(tf.nn.softmax(scores), value))


def attend_fused(query: Any, key: Any, value: Any) -> Placed:
    raise NoKernel("TensorFlow has no operator for it")


def run_compiled(left: Any, right: Any) -> Placed:
    def function(left: Any, right: Any) -> Any:
        return tf.reduce_sum(tf.tanh(left * right + left), 1)

    return _placed(tf.function(function, jit_compile=True)(left, right))


def _model(task: Task) -> Any:
    keras, layers = tf.keras, tf.keras.layers
    model = keras.Sequential(
        [
            keras.Input(task.images.shape[1:]),
            layers.Permute(_TO_CHANNELS_LAST[1:]),
            layers.Conv2D(
                len(task.kernel), 3, activation="relu", use_bias=False, data_format="channels_last"
            ),
            layers.Permute(_TO_CHANNELS_FIRST[1:]),
            layers.Flatten(data_format="channels_last"),
            layers.Dense(task.dense.shape[1], use_bias=False),
        ]
    )
    model.set_weights([task.kernel.transpose(_TO_KERAS_KERNEL), task.dense])
    model.compile(keras.optimizers.SGD(task.rate), "mse")
    return model


class Trainer:
    def __init__(self, task: Task, is_parallel: bool = False) -> None:
        self._is_parallel = is_parallel
        with _strategy.scope() if is_parallel else contextlib.nullcontext():
            self._model = _model(task)
        self._parallel_step = tf.function(lambda *batch: _strategy.run(self._rank_step, batch))

    def step(self, images: Any, targets: Any) -> float:
        if self._is_parallel:
            return float(self._parallel_step(images, targets))
        # Keras reports the mean loss since the last reset.
        self._model.reset_metrics()
        return float(self._model.train_on_batch(images, targets))

    def _rank_step(self, images: Any, targets: Any) -> Any:
        """Train on this rank's batch. The optimizer sums the gradients of all ranks."""
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self._model(images) - targets) ** 2)
            share = loss / _strategy.num_replicas_in_sync
        weights = self._model.trainable_weights
        self._model.optimizer.apply_gradients(zip(tape.gradient(share, weights), weights))
        return loss

    def evaluate(self, images: Any, targets: Any) -> float:
        self._model.reset_metrics()
        return float(self._model.test_on_batch(images, targets))

    def weights(self) -> tuple[Any, Any]:
        kernel, dense = self._model.get_weights()
        return kernel.transpose(_FROM_KERAS_KERNEL), dense

    def device(self) -> str:
        return _placed(tf.convert_to_tensor(self._model.weights[0])).device

    def save(self, path: str) -> None:
        # Keras chooses the format by the suffix.
        self._model.save(f"{path}.keras")
        shutil.copy(f"{path}.keras", path)

    def load(self, path: str) -> None:
        self._model = tf.keras.models.load_model(shutil.copy(path, f"{path}.keras"))


def batches(samples: Any, size: int, workers: int) -> Iterator[list[Any]]:
    # tf.data has threads, and no worker processes.
    columns = tuple(map(np.stack, zip(*load_in_workers(samples, size, workers))))
    dataset = tf.data.Dataset.from_tensor_slices(columns).batch(size).prefetch(1)
    return map(list, dataset.as_numpy_iterator())


def device_bytes() -> int:
    if not tf.config.get_visible_devices("GPU"):
        return 0
    return int(tf.config.experimental.get_memory_info("GPU:0")["current"])


def launch(
    device: str, count: int, command: list[str], port: int
) -> list[tuple[list[str], dict[str, str]]]:
    cluster = {"worker": [f"127.0.0.1:{number}" for number in _free_ports(count)]}

    def env(rank: int) -> dict[str, str]:
        return {
            "TF_CONFIG": json.dumps(
                {"cluster": cluster, "task": {"type": "worker", "index": rank}}
            ),
            "WORLD_SIZE": str(count),
            "RANK": str(rank),
            "LOCAL_RANK": str(rank),
            # The ranks connect over gRPC, which would otherwise use a proxy even for loopback.
            "no_grpc_proxy": "127.0.0.1",
        }

    return [(command, env(rank)) for rank in range(count)]


def _free_ports(count: int) -> list[int]:
    """Return a port for each rank, since each runs a server."""
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]


def join(device: str) -> tuple[int, int]:
    global _strategy
    if not os.environ.get("TF_CONFIG"):
        raise Failed("TensorFlow needs TF_CONFIG to join a job: list each rank's HOST:PORT in it")
    experimental = tf.distribute.experimental
    kinds = experimental.CommunicationImplementation
    options = experimental.CommunicationOptions(
        implementation=kinds.NCCL if device == "cuda" else kinds.RING
    )
    _strategy = tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    rank = _strategy.run(lambda: tf.distribute.get_replica_context().replica_id_in_sync_group)
    return int(rank), _strategy.num_replicas_in_sync


def all_reduce(values: Any) -> Placed:
    def add_up(part: Any) -> Any:
        # A function's argument has no device, but its copy is on this rank's.
        return tf.distribute.get_replica_context().all_reduce("sum", tf.identity(part))

    # Outside a tf.function, TensorFlow avoids NCCL for a single tensor.
    return _placed(tf.function(lambda part: _strategy.run(add_up, (part,)))(values))


def leave() -> None:
    # A rank that exits while another still computes makes that one fail.
    all_reduce(np.zeros(1, np.float32))
