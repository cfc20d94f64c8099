"""Checks that an ONNX Runtime session runs on the device's provider, and compares it with numpy."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from smoke_tests.arithmetic import compare
from smoke_tests.context import Context, Placed
from smoke_tests.distributions import installed
from smoke_tests.failure import Failed
from smoke_tests.onnx_model import model_bytes
from smoke_tests.ranks import local_rank
from smoke_tests.training import convolved

_CPU_PROVIDER = "CPUExecutionProvider"
# For each accelerator: its provider, and the wheel that has it.
_BUILDS = {
    "cuda": ("CUDAExecutionProvider", "onnxruntime-gpu"),
    "ascend": ("CANNExecutionProvider", "onnxruntime-cann"),
}
# On a GPU, the convolution uses cuDNN, the ReLU a kernel of the wheel, and the product cuBLAS.
_INPUTS = {"images": (2, 16, 12, 12), "kernel": (32, 16, 3, 3), "dense": (10, 24)}
_NODES = (
    ("Conv", ("images", "kernel"), "maps"),
    ("Relu", ("maps",), "features"),
    ("MatMul", ("features", "dense"), "result"),
)


def check_session(context: Context) -> str:
    if context.records.lock is None and context.has_framework:
        # Outside an image, only the framework may know where CUDA's libraries are.
        context.framework()
    runtime: Any = importlib.import_module("onnxruntime")
    provider = _provider_for(context.device, runtime.get_available_providers())
    device = "cpu" if provider == _CPU_PROVIDER else context.device
    random = np.random.RandomState(3)
    inputs = {
        name: random.standard_normal(shape).astype(np.float32) for name, shape in _INPUTS.items()
    }
    # A launcher may show each rank only its own device.
    device_id = local_rank() % context.ranks
    (result,) = _session(runtime, provider, device_id).run(None, inputs)
    expected = np.maximum(convolved(inputs["images"], inputs["kernel"]), 0) @ inputs["dense"]
    placed = Placed(result, device)
    error = compare(context._replace(device=device), "model's output", placed, expected, "float32")
    summary = f"ONNX Runtime {runtime.__version__} on {provider} agrees with numpy to {error:.0e}"
    if device != context.device:
        summary += f"; this build has no provider for {context.device}"
    return summary


def _provider_for(device: str, available: list[str]) -> str:
    """Return the device's provider, or the CPU's if no build for the device is installed."""
    if device not in _BUILDS:
        return _CPU_PROVIDER
    provider, wheel = _BUILDS[device]
    if provider in available:
        return provider
    if wheel in installed():
        raise Failed(
            f"{wheel} is installed, but ONNX Runtime has no {provider}: "
            "remove the other onnxruntime wheel, which has replaced its files"
        )
    return _CPU_PROVIDER


def _session(runtime: Any, provider: str, device_id: int) -> Any:
    """Return a session in which every node runs on `provider`."""
    model = model_bytes(_INPUTS, _NODES)
    if provider == _CPU_PROVIDER:
        return runtime.InferenceSession(model, providers=[provider])
    providers = [(provider, {"device_id": device_id})]
    # If a provider cannot start, ONNX Runtime only logs that, and uses the CPU.
    if provider not in runtime.InferenceSession(model, providers=providers).get_providers():
        raise Failed(f"{provider} was requested, but ONNX Runtime fell back to the CPU")
    # It also gives the CPU the nodes that a provider refuses, and any run that fails.
    options = runtime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = runtime.InferenceSession(model, options, providers=providers)
    session.disable_fallback()
    return session
