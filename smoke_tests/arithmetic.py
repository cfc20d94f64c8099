"""Compares a matrix product and a convolution with numpy's results."""

from __future__ import annotations

import numpy as np

from smoke_tests.context import Context
from smoke_tests.failure import Failed
from smoke_tests.training import convolved

# Tolerances relative to the largest value. An accelerator may use only ten bits of a float32's
# mantissa, which is the precision of a float16.
_EXACT, _ROUNDED = 1e-4, 1e-2


def check_arithmetic(context: Context, precision: str) -> str:
    framework, random = context.framework(), np.random.RandomState(1)
    left, right, images, kernel = (
        random.standard_normal(shape).astype(precision)
        for shape in ((96, 128), (128, 80), (2, 16, 12, 12), (32, 16, 3, 3))
    )
    expected = {
        "matrix product": left.astype(np.float64) @ right.astype(np.float64),
        "convolution": convolved(images, kernel),
    }
    results = framework.multiply(left, right), framework.convolve(images, kernel)
    errors = []
    for (name, wanted), result in zip(expected.items(), results):
        context.require_device(result.device)
        if (result.values.shape, result.values.dtype) != (wanted.shape, precision):
            raise Failed(
                f"the {name} has dtype {result.values.dtype} and shape {result.values.shape}"
            )
        errors.append(np.abs(result.values - wanted).max() / np.abs(wanted).max())
        if not errors[-1] <= (_EXACT if context.device == "cpu" else _ROUNDED):
            raise Failed(f"the {name} differs from numpy's by a relative {errors[-1]:.1e}")
    return f"a matrix product and a convolution agree with numpy to {max(errors):.0e}"
