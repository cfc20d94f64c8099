"""Compares matrix products, a convolution and attention with numpy's results."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Iterator

import numpy as np

from smoke_tests.context import Context, Placed
from smoke_tests.failure import Failed, NoKernel
from smoke_tests.training import convolved

# Tolerances relative to the largest value. An accelerator may use only ten bits of a float32's
# mantissa, which is the precision of a float16.
_EXACT, _ROUNDED = 1e-4, 1e-2
# The batch, heads, tokens and features of each head. Every fused kernel accepts these sizes.
_ATTENTION_SHAPE = (2, 4, 128, 64)


def check_arithmetic(context: Context, precision: str) -> str:
    framework, random = context.framework(), np.random.RandomState(1)
    errors = [
        compare(context, name, result, expected, precision)
        for name, result, expected in _products(framework, random, precision)
    ]
    inputs = _arrays(random, precision, *[_ATTENTION_SHAPE] * 3)
    expected = attended(*inputs)
    errors.append(compare(context, "attention", framework.attend(*inputs), expected, precision))
    # This comes last, since a framework may be unusable after it has refused a kernel.
    try:
        fused = framework.attend_fused(*inputs)
    except NoKernel as reason:
        attention = f"attention (not fused: {reason})"
    else:
        errors.append(compare(context, "fused attention", fused, expected, precision))
        attention = "fused attention"
    return f"matrix products, a convolution and {attention} agree with numpy to {max(errors):.0e}"


def _arrays(random: Any, precision: str, *shapes: tuple[int, ...]) -> list[Any]:
    return [random.standard_normal(shape).astype(precision) for shape in shapes]


def _products(
    framework: ModuleType, random: Any, precision: str
) -> Iterator[tuple[str, Placed, Any]]:
    """Yield the name of each operation, the framework's result and numpy's."""
    left, right = _arrays(random, precision, (96, 128), (128, 80))
    yield "matrix product", framework.multiply(left, right), left.astype(np.float64) @ right
    images, kernel = _arrays(random, precision, (2, 16, 12, 12), (32, 16, 3, 3))
    yield "convolution", framework.convolve(images, kernel), convolved(images, kernel)
    # Rotary embeddings multiply with an inner size of 1, for which torch has a separate kernel.
    for name, inner in (("batched product", 32), ("batched outer product", 1)):
        left, right = _arrays(random, precision, (4, 48, inner), (4, inner, 80))
        yield name, framework.multiply_batches(left, right), left.astype(np.float64) @ right


def attended(query: Any, key: Any, value: Any) -> Any:
    """Return scaled dot-product attention over the last two axes, in float64."""
    scores = query.astype(np.float64) @ key.swapaxes(-1, -2) / np.sqrt(query.shape[-1])
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ value


def compare(context: Context, name: str, result: Placed, expected: Any, precision: str) -> float:
    """Return the relative error of a result. Fail if its device, type or values are wrong."""
    context.require_device(result.device)
    if (result.values.shape, result.values.dtype) != (expected.shape, precision):
        raise Failed(f"the {name} has dtype {result.values.dtype} and shape {result.values.shape}")
    error = float(np.abs(result.values - expected).max() / np.abs(expected).max())
    if not error <= (_EXACT if context.device == "cpu" else _ROUNDED):
        raise Failed(f"the {name} differs from numpy's by a relative {error:.1e}")
    return error
