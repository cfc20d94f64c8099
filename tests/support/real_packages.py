"""Fetches environments and single files from the real package indexes."""

import os
import sys
from pathlib import Path

from uv import find_uv_bin

from stackbuild.fetch.downloads import Downloads
from stackbuild.oci.rootfs import Unpacker
from stackbuild.packages.conda import CondaPackage
from stackbuild.packages.prefix import Prefix
from stackbuild.platforms import host_platform
from stackbuild.resolve.conda import CondaResolver, locked_files
from stackbuild.workspace import open_workspace
from tests.support.commands import run, stackbuild


def _uv(*arguments):
    run(find_uv_bin(), *arguments, env={"UV_NO_CACHE": "1"})


def make_venv(path, *requirements):
    _uv("venv", "--python", sys.executable, path)
    _uv("pip", "install", "--python", path, "--only-binary", ":all:", *requirements)
    return Path(path).absolute()


def unpack_wheel(directory, requirement):
    _uv(
        "pip",
        "install",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        directory,
        requirement,
    )
    return Path(directory).absolute()


def conda_files(directory, spec, start):
    """Unpack a conda package's files whose names begin with `start`, and return their prefix."""
    with open_workspace() as workspace:
        records = CondaResolver(workspace).solve([spec], host_platform(), "2.36", (), "")
        (file,) = (one for one in locked_files(records, {}, "") if spec.startswith(f"{one.name}="))
        path = Downloads(workspace, Path(), "").get(file)
        entries = CondaPackage(path, Prefix("3.11")).entries(dict)
        Unpacker(Path(directory)).apply(
            e for e in entries if os.path.basename(e.path).startswith(start)
        )
    return Path(directory, "opt/python").absolute()


def child(parent, text, name="child.yaml"):
    Path(name).write_text(f"extends: {parent}\nsecurity_updates: false\n{text}")
    return name


def inside(stack, script, *options):
    return stackbuild("run", stack, *options, "--", "bash", "-ec", script).stdout
