"""Runs a framework's own self-check and reads its output, since it returns normally on failure."""

from __future__ import annotations

import contextlib
import io
from typing import Callable

from smoke_tests.context import Context
from smoke_tests.failure import Failed


def check_vendor(context: Context) -> str:
    return str(context.framework().vendor_check(context.device))


def expect_output(run_check: Callable[[], object], *fragments: str) -> None:
    """Call `run_check`, and fail unless it prints every one of `fragments`."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            run_check()
    finally:
        print(printed.getvalue())
    for fragment in fragments:
        if fragment not in printed.getvalue():
            raise Failed(f"run_check() did not print {fragment!r}")
