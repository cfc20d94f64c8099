"""Stacks that share the Debian and Python layers of the `small` fixture, and so build quickly."""

import json
import shutil
from pathlib import Path

import yaml

from tests.support.commands import write_stack


def write_stack_like(small, directory=".", pip=(), **keys):
    """Write a stack with the base, Python and Debian packages of `small`, and return its path."""
    original = yaml.safe_load(small.path.read_text())
    # MindSpore brings libgomp1 to `small`. Without it, Debian would be configured again.
    packages = {"pip": list(pip), "apt": [*original["packages"]["apt"], "libgomp1"]}
    shared = {"base": original["base"], "python": original["python"], "packages": packages}
    path = write_stack(Path(directory, "stack.yaml"), **(shared | keys))
    # Locking keeps each old pin that still fits, even if the indexes have moved on.
    shutil.copy(small.path.with_suffix(".lock"), path.with_suffix(".lock"))
    return path


def copy_framework_wheel(small):
    """Copy the mock framework of `small` to the current directory, and return its file name."""
    (wheel,) = small.path.parent.glob("*.whl")
    shutil.copy(wheel, wheel.name)
    return wheel.name


def read_lock(stack):
    """Return the entry of a lock that has only one platform."""
    (entry,) = json.loads(stack.with_suffix(".lock").read_text())["platforms"].values()
    return entry
