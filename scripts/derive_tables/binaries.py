"""Reads the GPU code and the CUDA version from the files in a wheel."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from zipfile import ZipFile

from derive_tables.index import NotDerivable
from stackbuild.audit.elf import Elf
from stackbuild.audit.window import BadBinary, Window
from stackbuild.versions import fields

# Each read is one range request.
_READ_BYTES = 16 << 20
# x86-64 code that passes a constant to a function: `mov edi, CONSTANT`, and a call or a jump.
_PASSED_CONSTANT = re.compile(rb"\xbf(..)\0\0[\xe8\xe9\xff]", re.DOTALL)


@dataclass(frozen=True)
class GpuCode:
    """The compute capabilities that a wheel has machine code (SASS) and PTX for."""

    machine_code: tuple[str, ...]
    ptx: tuple[str, ...]


def gpu_code_in(archive: ZipFile, patterns: Collection[str]) -> GpuCode:
    """Return the capabilities that the libraries which match `patterns` were compiled for.

    A few kernels are often compiled for further GPUs, on which the rest cannot run. So a capability
    counts only if it has at least half as many entries as the most frequent one.
    """
    machine_code: Counter[str] = Counter()
    ptx: Counter[str] = Counter()
    for name in archive.namelist():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            with archive.open(name) as member, tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(member, copy, _READ_BYTES)
                copy.flush()
                try:
                    binary = Elf(Window(copy.fileno(), copy.tell())).binary()
                except BadBinary as cause:
                    raise NotDerivable(f"{name} cannot be read: {cause}") from cause
            machine_code.update(binary.machine_code)
            ptx.update(binary.ptx)
    if not machine_code:
        raise NotDerivable(f"its wheel has no GPU code in {', '.join(patterns)}")
    most = max(machine_code.values())

    def usual(counts: Counter[str]) -> tuple[str, ...]:
        # Code for a target such as 9.0a counts for that capability.
        totals: Counter[str] = Counter()
        for target, count in counts.items():
            totals[target.removesuffix("a")] += count
        return tuple(sorted((one for one in totals if 2 * totals[one] >= most), key=fields))

    return GpuCode(usual(machine_code), usual(ptx))


def cuda_of_jax_plugin(archive: ZipFile, major: int) -> str:
    """Return the CUDA version that JAX's plugin for x86-64 was built with.

    No text in the wheel states it. `_versions.cuda_runtime_build_version()` returns it as a number
    such as 12090, and is read here without being run.
    """
    code = _member(archive, "*/_versions.so")
    numbers = (int.from_bytes(found, "little") for found in _PASSED_CONSTANT.findall(code))
    # The other libraries' numbers have the minor version in the hundreds, as in 12200.
    minors = {n % 100 // 10 for n in numbers if n // 100 == major * 10 and n % 10 == 0}
    if len(minors) != 1:
        raise NotDerivable("the CUDA version of its plugin is not found in _versions.so")
    return f"{major}.{minors.pop()}"


def cuda_of_tensorflow(archive: ZipFile) -> str:
    """Return the CUDA version that TensorFlow was built with."""
    header = _member(archive, "tensorflow/include/*/cuda_config.h").decode(errors="replace")
    if match := re.search(r'#define TF_CUDA_VERSION "(\d+\.\d+)', header):
        return match[1]
    raise NotDerivable("its cuda_config.h names no CUDA version")


def _member(archive: ZipFile, pattern: str) -> bytes:
    for name in archive.namelist():
        if fnmatchcase(name, pattern):
            return archive.read(name)
    raise NotDerivable(f"its wheel has no {pattern}")
