"""The types of the values under a stack's `cuda` key. Each is validated and normalised."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import AfterValidator

from stackbuild.stack.validation import Invalid
from stackbuild.stack.values import UNQUOTED, matching, shown


def _cuda_version(text: str) -> str:
    """Normalise a CUDA version such as 12.6.3 or cu126 to 12.6, which identifies a build."""
    name = re.sub(r"^(cuda|cu|v)[ _-]?", "", text.strip().lower())
    match = re.fullmatch(r"([1-9]\d?)\.(\d\d?)(?:\.\d{1,3})?|([1-9]\d)(\d)", name, re.ASCII)
    if not match:
        raise Invalid(f"{shown(text)} is not a CUDA version", "write one such as 12.6")
    return ".".join(filter(None, match.groups()))


def _library_version(text: str) -> str:
    name = text.strip().lower().removeprefix("v").removesuffix(".x").removesuffix(".*")
    # NVIDIA appends a package revision, as in 2.18.3-1.
    name = re.sub(r"-\d$", "", name)
    if not re.fullmatch(r"\d{1,3}(\.\d{1,4}){0,3}(\.post\d{1,2})?", name, re.ASCII):
        raise Invalid(
            f"{shown(text)} is not a version",
            "write one such as 9.5.1 for cuDNN, or 2.26.5 for NCCL",
        )
    return name


CudaVersion = Annotated[str, AfterValidator(_cuda_version), UNQUOTED]
LibraryVersion = Annotated[str, AfterValidator(_library_version), UNQUOTED]
NvidiaDriver = Annotated[
    str,
    matching(r"\d{3}(\.\d{1,3}){0,2}", "an NVIDIA driver version", "write one such as 535.104.05"),
    UNQUOTED,
]
Capability = Annotated[str, matching(r"\d\d?\.\d", "a compute capability", "write one such as 8.6")]
GpuName = Annotated[
    str,
    matching(r"\w[\w .()-]*", "a GPU name", "write one such as A100, or 8.0", lower=False),
    UNQUOTED,
]
