"""The checks. Each returns what it saw, or raises."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Callable

from smoke_tests.records import Records
from smoke_tests.versions import check_versions


def framework_on(records: Records, device: str) -> ModuleType:
    framework = importlib.import_module("smoke_tests.frameworks." + records.build["framework"])
    framework.select(device)
    return framework


def versions(records: Records, device: str) -> str:
    return check_versions(records)


def vendor_check(records: Records, device: str) -> str:
    return str(framework_on(records, device).vendor_check(device))


def train(records: Records, device: str) -> str:
    # Imported here, so that a broken numpy fails this check and not the runner.
    from smoke_tests.training import check_training

    return check_training(framework_on(records, device).train, device)


CHECKS: dict[str, Callable[[Records, str], str]] = {
    "versions": versions,
    "vendor-check": vendor_check,
    "train": train,
}
