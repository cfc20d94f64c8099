"""What a check is given."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any, NamedTuple

from smoke_tests.failure import Failed
from smoke_tests.records import Records
from smoke_tests.traits import FRAMEWORKS


class Placed(NamedTuple):
    """A framework's result as a numpy array, and the device that it says it was on."""

    values: Any
    device: str


class Context(NamedTuple):
    records: Records
    device: str
    # How many to start for a collective: one for each card, or two on the CPU.
    ranks: int
    # The command that runs the present check again, for a launcher.
    command: list[str]

    @property
    def framework_name(self) -> str:
        return str(self.records.build["framework"])

    @property
    def framework_problem(self) -> str | None:
        """Why the framework cannot be tested, or None. A stack's `facts` can add any framework."""
        if self.framework_name in FRAMEWORKS:
            return None
        known = ", ".join(FRAMEWORKS)
        return f"there are no smoke tests for the framework {self.framework_name}, only for {known}"

    @property
    def tolerance(self) -> float:
        """As a share of a result's size. Accelerators multiply in half precision."""
        return 0.01 if self.device == "cpu" else 0.1

    def framework(self) -> ModuleType:
        if self.framework_problem:
            raise Failed(self.framework_problem)
        framework = importlib.import_module(f"smoke_tests.frameworks.{self.framework_name}")
        framework.select(self.device)
        return framework

    def require_device(self, used: str) -> None:
        if used != self.device:
            raise Failed(f"{self.device} was asked for, and the framework used {used}")
