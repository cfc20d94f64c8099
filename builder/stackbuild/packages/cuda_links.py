"""Links the files of CUDA packages into /usr/local/cuda, where programs expect a toolkit.

A package's links are in its own layer, so replacing one library changes no other layer.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator

from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.entries import Entry, Kind, symlink_entry
from stackbuild.packages.prefix import PREFIX

CUDA_HOME = "/usr/local/cuda"
_CONDA_PACKAGE = re.compile(
    r"cudatoolkit|nccl|(lib)?cudnn(-dev)?"
    r"|cuda-(cccl|crt|cudart|cuobjdump|cupti|driver|nvcc|nvdisasm|nvrtc|nvtx|nvvm|profiler).*"
    r"|lib(cublas|cufft|cufile|curand|cusolver|cusparse|npp|nvjitlink|nvjpeg|nvptxcompiler).*"
)
_IN_WHEEL = re.compile(
    rf"{PREFIX}/lib/python[\d.]+/site-packages/(?:nvidia/[^/]+|cusparselt)/"
    r"((?:bin|include|lib|nvvm)/.*)(?<!\.py)(?<!\.pyc)"
)
_IN_CONDA = re.compile(rf"{PREFIX}/(?:targets/[^/]+/(?!bin/))?((?:bin|include|lib|nvvm)/.*)")
_HOME = CUDA_HOME.lstrip("/")


def is_part_of_cuda(package: LockedFile) -> bool:
    if package.source == "conda-forge":
        return bool(_CONDA_PACKAGE.fullmatch(package.name))
    return package.name.startswith("nvidia-")


def with_links(package: LockedFile, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the package's entries, followed by its links in /usr/local/cuda."""
    paths = []
    for entry in entries:
        yield entry
        if entry.kind is not Kind.DIRECTORY:
            paths.append(entry.path)
    yield from links_to(package, paths)


def links_to(package: LockedFile, paths: Iterable[str]) -> Iterator[Entry]:
    """Return the links in /usr/local/cuda for a package that installs `paths`."""
    pattern = _IN_CONDA if package.source == "conda-forge" else _IN_WHEEL
    links: dict[str, str] = {}
    for match in filter(None, map(pattern.fullmatch, sorted(paths))):
        links.setdefault(re.sub("^lib/", "lib64/", match[1]), f"/{match[0]}")
    for name in list(links):
        # Paddle opens libraries by their unversioned names, and so does the linker.
        if library := re.fullmatch(r"(lib64/lib[^/]+\.so)\.[\d.]+", name):
            links.setdefault(library[1], posixpath.basename(name))
    if links:
        # conda-forge's nvcc looks in lib, and NVIDIA's tools in lib64.
        links["lib"] = "lib64"
    return (symlink_entry(f"{_HOME}/{name}", target) for name, target in sorted(links.items()))
