"""Installs programs from conda-forge for the tests.

Usage: install-conda-tools.py DIRECTORY NAME...
"""

import asyncio
import os
import shlex
import sys
from pathlib import Path

import rattler
from rattler.exceptions import SolverError

from stackbuild.platforms import AMD64, host_platform
from stackbuild.workspace import open_workspace


async def install(directory: Path, names: list[str], subdir: str) -> None:
    with open_workspace() as workspace:
        channel = workspace.sources.conda_channel
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(
        [channel], names, platforms=[subdir, "noarch"], virtual_packages=system
    )
    await rattler.install(records, directory, cache_dir=directory / ".cache", show_progress=False)


def install_emulated(directory: Path, names: list[str]) -> None:
    """Install the amd64 programs with qemu wrappers, because some mirrors have no others."""
    # The programs are linked with glibc, which this host has only for its own CPU.
    asyncio.run(install(directory / "amd64", [*names, "sysroot_linux-64"], AMD64.conda_subdir))
    sysroot = shlex.quote(str(directory / "amd64/x86_64-conda-linux-gnu/sysroot"))
    qemu = f"qemu-x86_64-static -L {sysroot} -E LD_LIBRARY_PATH={sysroot}/lib64"
    (directory / "bin").mkdir(exist_ok=True)
    for name in names:
        program = shlex.quote(str(directory / "amd64/bin" / name))
        (directory / "bin" / name).write_text(f'#!/bin/sh\nexec {qemu} {program} "$@"\n')
        (directory / "bin" / name).chmod(0o755)


if __name__ == "__main__":
    target, wanted = Path(sys.argv[1]).absolute(), sys.argv[2:]
    try:
        asyncio.run(install(target, wanted, host_platform().conda_subdir))
    except SolverError:
        install_emulated(target, wanted)
    # rattler's threads can abort the interpreter while it shuts down.
    os._exit(0)
