"""Builds the conda specs for nvcc, and for CUDA's libraries if the framework has none."""

from __future__ import annotations

from collections.abc import Iterable

from stackbuild.platforms import Platform
from stackbuild.versions import fields, is_older

# From this version on, conda-forge has a package for each library instead of `cudatoolkit`.
_FIRST_IN_PARTS = "12.0"
_PARTS = (
    *("cuda-cudart", "cuda-nvrtc", "cuda-nvtx", "libcublas", "libcufft", "libcurand"),
    *("libcusolver", "libcusparse", "libnvjpeg"),
)


def toolkit_specs(version: str) -> list[str]:
    """Return the specs of CUDA's runtime libraries.

    `cuda-version` also selects the builds of cuDNN and NCCL for this CUDA.
    """
    if not is_older(version, _FIRST_IN_PARTS):
        return [f"cuda-version={version}", *_PARTS]
    specs = [f"cudatoolkit={version}"]
    if fields(version)[0] > 10:
        specs.append(f"cuda-version={version}")
    return specs


def nvcc_specs(version: str, platform: Platform, *, with_headers: bool) -> list[str]:
    """Return the specs of `cuda-nvcc`'s parts, without its compilers or a second libcudart."""
    parts = ("cuda-nvcc-dev", "cuda-cccl", "cuda-cudart-static", "cuda-driver-dev")
    specs = [f"cuda-version={version}", "cuda-nvcc-tools"]
    specs += [f"{part}_{platform.conda_subdir}" for part in parts]
    if not is_older(version, "12.2"):
        specs.append("cuda-nvvm-impl")
    if with_headers:
        specs.append("cuda-libraries-dev")
    return specs


def cudnn_candidates(recommended: str, available: Iterable[str]) -> list[str]:
    """Return the cuDNN versions that a build for `recommended` can use, nearest first.

    `available` must be sorted oldest first.
    """
    same_major = [one for one in available if fields(one)[0] == fields(recommended)[0]]
    later = [one for one in same_major if not is_older(one, recommended)]
    patches = [one for one in same_major if one not in later and not is_older(one, recommended, 2)]
    return later + patches[::-1]
