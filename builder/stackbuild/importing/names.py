"""Classifies packages by name, where neither compatibility data nor metadata can."""

from __future__ import annotations

import fnmatch
import re


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


# CANN's installer provides these. The index has unrelated projects under some of the same names.
CANN_PACKAGES = _any_of(
    "te topi hccl hccl-parser auto-tune schedule-search opc-tool op-gen op-test-frame"
    " op-compile-tool dataflow llm-datadist* msadvisor"
)
CUDA_PACKAGES = _any_of(
    "nvidia-cu* nvidia-nccl* nvidia-nvjitlink* nvidia-nvtx* nvidia-nvshmem* cuda-toolkit"
)
INSTALLERS = _any_of(
    "pip setuptools wheel distribute pkg-resources conda conda-* mamba libmambapy menuinst"
    " anaconda-* mkl-fft mkl-random mkl-service"
)
# On the index, these names belong to an unrelated project, or to one that refuses to install.
NOT_ON_THE_INDEX = _any_of("apex python-apt moxing* sklearn")
# These are of no use without an NVIDIA GPU.
FOR_CUDA = _any_of("flash-attn xformers bitsandbytes cupy-cuda* *-gpu pycuda tensorrt*")
OTHER_SYSTEMS = _any_of(
    "pywin32* pypiwin32 pywinpty pyreadline* win*-inet-pton wincertstore appnope"
)

CONDA_TO_INDEX = {
    "matplotlib-base": "matplotlib",
    "seaborn-base": "seaborn",
    "opencv": "opencv-python-headless",
    "py-opencv": "opencv-python-headless",
    "pytables": "tables",
    "msgpack-python": "msgpack",
    "python-graphviz": "graphviz",
    "python-xxhash": "xxhash",
    "python-tzdata": "tzdata",
    "python-fastjsonschema": "fastjsonschema",
    "brotli-python": "brotli",
    "torchtriton": "triton",
    "pyg": "torch-geometric",
    **{f"pytorch-{part}": f"torch-{part}" for part in ("scatter", "sparse", "cluster")},
    "pyqt": "pyqt5",
    "pytorch-cpu": "pytorch",
    "pytorch-gpu": "pytorch",
}
# Programs that a job may call, which stay conda packages.
CONDA_PROGRAMS = _any_of(
    "ffmpeg git git-lfs graphviz nodejs openjdk openmpi mpich sox cmake make ninja faiss-*"
)
# Libraries and marker packages, which are installed with whatever depends on them.
CONDA_PLUMBING = _any_of(
    "*-mutex lib[!r]* ld-impl-* *-linux-64 *-linux-aarch64 ca-certificates openssl ncurses readline"
    " sqlite tk xz zlib* zstd bzip2 lz4-c tzdata python-abi blas openblas mkl mkl-devel mkl-include"
    " intel-* llvm-openmp tbb numpy-base cuda cuda-* cudatoolkit* cudnn nccl pytorch-cuda cpuonly"
    " nsight-* gds-tools freetype fontconfig jpeg openjpeg giflib lcms2 lerc lame gmp mpc mpfr"
    " gnutls nettle openh264 x264 x265 yaml icu expat glib pcre* dbus gst* qt qt-* krb5 c-ares hdf5"
    " zeromq xorg-* cairo pixman harfbuzz graphite2 pthread-stubs vc vc14-* vs20* ucrt"
)
