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
NOT_ON_THE_INDEX = _any_of("apex python-apt moxing*")
# People write these for the packages that have the modules of these names.
RENAMED = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "cv2": "opencv-python-headless",
    "pil": "pillow",
    "yaml": "pyyaml",
}
# These are of no use without an NVIDIA GPU.
FOR_CUDA = _any_of(
    "flash-attn xformers bitsandbytes cupy-cuda* *-gpu pycuda tensorrt* triton vllm *-cu1[123]"
)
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
    "ffmpeg git git-lfs graphviz nodejs openjdk openmpi mpich sox cmake make ninja faiss-* gcc"
    " gxx gfortran clang c-compiler cxx-compiler aria2 curl wget rsync unzip pandoc imagemagick"
    " rust"
)
# The channels whose packages the index or conda-forge also has, and programs that neither has.
CONDA_CHANNELS = _any_of(
    "conda-forge defaults main anaconda pytorch* nvidia* pyg xformers huggingface fvcore iopath"
    " rapidsai paddle mindspore pypi"
)
BIOCONDA_PROGRAMS = _any_of("hmmer hhsuite kalign* mmseqs2 samtools blast foldseek")
APT_TO_INDEX = {"python3-opencv": "opencv-python-headless", "python3-numpy": "numpy"}
APT_RENAMED = {"libgl1-mesa-glx": "libgl1", "libglib2.0-0t64": "libglib2.0-0"}
# The image has its own Python and CUDA, and no use for the tools that add apt sources.
APT_PLUMBING = _any_of(
    "python python[23] python[23].* python-is-* python*-dev python*-pip python*-venv"
    " python*-distutils python*-setuptools python*-wheel cuda* libcudnn* libnccl* libcublas*"
    " libnvinfer* nvidia-* software-properties-common apt-transport-https apt-utils"
    " ca-certificates"
)
APT_OF_ONE_RELEASE = _any_of(
    "python*-* gcc-[0-9]* g++-[0-9]* clang-[0-9]* openjdk-[0-9]* linux-* *t64"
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


def cannot_be_installed(name: str) -> bool:
    """Return whether asking the index for this name would fail, or give another project."""
    patterns = (NOT_ON_THE_INDEX, CANN_PACKAGES, OTHER_SYSTEMS)
    return name in RENAMED or any(pattern.match(name) for pattern in patterns)
