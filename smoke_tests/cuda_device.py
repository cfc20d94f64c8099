"""Computes on a GPU through CUDA's own libraries, for an image that has no framework."""

from __future__ import annotations

import ctypes
from typing import Any

from smoke_tests.context import Context
from smoke_tests.failure import Failed

_TO_DEVICE = 1
_VALUES = (1.0, 2.0, 3.0, 4.0)


def check_device(context: Context) -> str:
    """Copy a vector to the GPU, and let cuBLAS compute its dot product with itself there."""
    major = (context.records.lock or {})["cuda"]["version"].partition(".")[0]
    runtime, blas = _load("cudart", major), _load("cublas", major)
    values, count = (ctypes.c_float * len(_VALUES))(*_VALUES), len(_VALUES)
    size, memory, handle = (
        ctypes.c_size_t(ctypes.sizeof(values)),
        ctypes.c_void_p(),
        ctypes.c_void_p(),
    )
    product = ctypes.c_float()
    _call(runtime, "cudaMalloc", ctypes.byref(memory), size)
    _call(runtime, "cudaMemcpy", memory, values, size, _TO_DEVICE)
    _call(blas, "cublasCreate_v2", ctypes.byref(handle))
    _call(blas, "cublasSdot_v2", handle, count, memory, 1, memory, 1, ctypes.byref(product))
    expected = sum(value * value for value in _VALUES)
    if product.value != expected:
        raise Failed(f"cuBLAS computed {product.value} in place of {expected}")
    return "cuBLAS computed a dot product on the GPU"


def _load(stem: str, major: str) -> ctypes.CDLL:
    # In CUDA 11, the runtime's name ends in 11.0.
    name = f"lib{stem}.so.{'11.0' if (stem, major) == ('cudart', '11') else major}"
    try:
        return ctypes.CDLL(name)
    except OSError as cause:
        raise Failed(f"{name} cannot be loaded: {cause}") from None


def _call(library: ctypes.CDLL, function: str, *arguments: Any) -> None:
    status = getattr(library, function)(*arguments)
    if status:
        raise Failed(f"{function} failed with status {status}")
