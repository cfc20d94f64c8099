"""Compiles a function with the framework's run-time compiler, and compares it with numpy."""

from __future__ import annotations

import numpy as np

from smoke_tests.arithmetic import compare
from smoke_tests.context import Context


def check_compile(context: Context) -> str:
    framework, random = context.framework(), np.random.RandomState(2)
    left, right = random.standard_normal((2, 64, 96)).astype(np.float32)
    # A compiler generates its own kernel for this. For a matrix product it would call a library.
    expected = np.tanh(left.astype(np.float64) * right + left).sum(1)
    result = framework.run_compiled(left, right)
    error = compare(context, "compiled function", result, expected, "float32")
    return f"a function compiled by {framework.COMPILER} agrees with numpy to {error:.0e}"
