"""The accelerators that stackbuild knows. A new one needs only an entry here."""

from __future__ import annotations

import functools
from typing import Any

from pydantic import create_model

from stackbuild.accelerators.ascend.accelerator import AscendAccelerator
from stackbuild.accelerators.cpu import Cpu
from stackbuild.accelerators.cuda.accelerator import CudaAccelerator
from stackbuild.accelerators.interface import Accelerator
from stackbuild.findings import BadInput, error
from stackbuild.stack.accelerator_sections import AcceleratorSection
from stackbuild.stack.model import Stack

ACCELERATORS: dict[str, Accelerator] = {
    accelerator.name: accelerator for accelerator in (Cpu(), CudaAccelerator(), AscendAccelerator())
}


def accelerator_named(name: str, where: str = "--device") -> Accelerator:
    """Return the accelerator `name`. Raises `BadInput` if there is none."""
    if name not in ACCELERATORS:
        fix = f"use one of: {', '.join(ACCELERATORS)}"
        raise BadInput(error("usage", f"{name!r} is not a known device", fix, where))
    return ACCELERATORS[name]


def stack_model() -> type[Stack]:
    """Return the model of stack files, with a key for every registered accelerator."""
    sections = tuple(
        (name, accelerator.section)
        for name, accelerator in ACCELERATORS.items()
        if accelerator.section and name not in Stack.model_fields
    )
    return _with_sections(sections) if sections else Stack


@functools.cache
def _with_sections(sections: tuple[tuple[str, type[AcceleratorSection]], ...]) -> type[Stack]:
    keys: dict[str, Any] = {name: (section | None, None) for name, section in sections}
    return create_model("Stack", __base__=Stack, __doc__=Stack.__doc__, **keys)
