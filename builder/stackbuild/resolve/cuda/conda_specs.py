"""What to ask of conda-forge: CUDA's libraries for a framework that brings none, and nvcc."""

from __future__ import annotations

from collections.abc import Iterable

from stackbuild.platforms import Platform
from stackbuild.versions import fields, is_older

_FIRST_IN_PARTS = "12.0"
_PARTS = (
    *("cuda-cudart", "cuda-nvrtc", "cuda-nvtx", "libcublas", "libcufft", "libcurand"),
    *("libcusolver", "libcusparse", "libnvjpeg"),
)


def toolkit_specs(version: str) -> list[str]:
    """`cuda-version` also picks the builds of cuDNN and NCCL that are for this CUDA."""
    if not is_older(version, _FIRST_IN_PARTS):
        return [f"cuda-version={version}", *_PARTS]
    return [f"cudatoolkit={version}", *[f"cuda-version={version}"] * (fields(version)[0] > 10)]


def nvcc_specs(version: str, platform: Platform, *, with_headers: bool) -> list[str]:
    """The parts of `cuda-nvcc` without its own compilers, and without a second libcudart."""
    parts = ("cuda-nvcc-dev", "cuda-cccl", "cuda-cudart-static", "cuda-driver-dev")
    specs = [f"cuda-version={version}", "cuda-nvcc-tools"]
    specs += [f"{part}_{platform.conda_subdir}" for part in parts]
    specs += ["cuda-nvvm-impl"] * (not is_older(version, "12.2"))
    return specs + ["cuda-libraries-dev"] * with_headers


def cudnn_candidates(recommended: str, available: Iterable[str]) -> list[str]:
    """Those of `available`, which is oldest first, that a build for `recommended` can use."""
    same_major = [one for one in available if fields(one)[0] == fields(recommended)[0]]
    later = [one for one in same_major if not is_older(one, recommended)]
    patches = [one for one in same_major if one not in later and not is_older(one, recommended, 2)]
    return later + patches[::-1]
