"""The base type of the rows that apply only to some stacks."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from stackbuild.facts.rows import PackageFact, PackageName, Range
from stackbuild.stack import values


def _device(name: str, info: ValidationInfo) -> str:
    return values.choose(name, "a known device", info.context.devices) if info.context else name


Device = Annotated[str, AfterValidator(_device)]


class Conditional(PackageFact):
    """A row that applies only to some devices, CUDA versions or sets of installed wheels."""

    device: Device | None = None
    cuda: Range = ""
    # Other wheels that must, or must not, be in the lock.
    beside: PackageName | None = None
    unless: PackageName | None = None
