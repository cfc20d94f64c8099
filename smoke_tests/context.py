"""Defines the context that each check receives."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any, NamedTuple

from smoke_tests.failure import Failed
from smoke_tests.records import Records
from smoke_tests.traits import FRAMEWORKS


class Placed(NamedTuple):
    """A framework's result as a numpy array, and the device that the framework reports for it."""

    values: Any
    device: str


class Context(NamedTuple):
    """The image's records, and the device that a check must run on."""

    records: Records
    device: str
    # How many ranks to start for a collective: one for each GPU or NPU, or two on the CPU.
    ranks: int
    # The command that runs the current check again, for a launcher.
    command: list[str]

    @property
    def framework_name(self) -> str:
        return str(self.records.build["framework"])

    @property
    def has_framework(self) -> bool:
        return self.framework_name != "none"

    @property
    def framework_problem(self) -> str | None:
        """Why the framework cannot be tested, or None. A stack's `facts` can add any framework."""
        if self.framework_name in FRAMEWORKS:
            return None
        known = ", ".join(FRAMEWORKS)
        return f"there are no smoke tests for the framework {self.framework_name}, only for {known}"

    @property
    def tolerance(self) -> float:
        """The allowed relative error. It is larger on accelerators, which use half precision."""
        return 0.01 if self.device == "cpu" else 0.1

    def framework(self) -> ModuleType:
        """Import the framework's module from `smoke_tests.frameworks`, and select the device."""
        if self.framework_problem:
            raise Failed(self.framework_problem)
        framework = importlib.import_module(f"smoke_tests.frameworks.{self.framework_name}")
        framework.select(self.device)
        return framework

    def require_device(self, used: str) -> None:
        """Fail if the framework used another device, as in a silent fallback to the CPU."""
        if used != self.device:
            raise Failed(f"{self.device} was requested, but the framework used {used}")
