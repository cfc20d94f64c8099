"""CUDA in an image: its environment variables, its system packages and its files."""

from __future__ import annotations

from stackbuild.packages.cuda_links import CUDA_HOME
from stackbuild.versions import fields

# Where GKE and ModelArts mount the host's driver. They run no ldconfig.
DRIVER_HOME = "/usr/local/nvidia"
DRIVER_DIRECTORIES = (f"{DRIVER_HOME}/lib", f"{DRIVER_HOME}/lib64")
COMPILERS = ("g++", "make")

_FIRST_WITH_MINOR_COMPATIBILITY = 11


def cuda_env(version: str, *, mpi: bool) -> dict[str, str]:
    """Return the environment variables of an image with this CUDA version."""
    major = fields(version)[0]
    # Requiring the exact minor version would reject older drivers that can run this toolkit.
    oldest = f"{major}.0" if major >= _FIRST_WITH_MINOR_COMPATIBILITY else version
    as_root = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM") if mpi else ()
    return {
        "NVIDIA_VISIBLE_DEVICES": "all",
        "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
        "NVIDIA_REQUIRE_CUDA": f"cuda>={oldest}",
        "CUDA_HOME": CUDA_HOME,
        "PATH": f"{CUDA_HOME}/bin:{DRIVER_HOME}/bin",
        # The image's libraries come first, since a host's directory may contain another NCCL.
        "LD_LIBRARY_PATH": ":".join((f"{CUDA_HOME}/lib64", *DRIVER_DIRECTORIES)),
        **dict.fromkeys(as_root, "1"),
    }


def cuda_files() -> dict[str, str]:
    """Return the files to add to the image, by path.

    The NVIDIA Container Toolkit rebuilds ld.so.cache, so with this file the libraries are found
    even if LD_LIBRARY_PATH is overwritten.
    """
    return {"etc/ld.so.conf.d/cuda.conf": f"{CUDA_HOME}/lib64\n"}
