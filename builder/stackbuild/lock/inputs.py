"""What a lock is made from, and whether a lock still matches its stack."""

from __future__ import annotations

from typing import Any

from stackbuild.fileio import sha256_of_file
from stackbuild.lock.lockfile import Lock
from stackbuild.stack.loader import StackFile
from stackbuild.stack.values import is_local_wheel

# The inputs that each part of a lock follows from. Wheels can bring needs for Debian's packages.
INPUTS_OF_PART = {
    "python": ("base", "framework", "python", "as_of", "pip", "local_wheels", "conda"),
    "debian": ("base", "framework", "security_updates", "apt"),
}


def inputs_of(file: StackFile) -> dict[str, Any]:
    """Empty values are left out, so that a key added by a later release outdates no lock."""
    stack = file.stack
    local_wheels = sorted(filter(is_local_wheel, stack.packages.pip))
    inputs = {
        "base": stack.base,
        "security_updates": stack.security_updates,
        "python": stack.python,
        "framework": f"{stack.framework.name} {stack.framework.version}",
        "as_of": stack.as_of,
        "pip": sorted(set(stack.packages.pip)),
        "local_wheels": {path: sha256_of_file(file.folder / path) for path in local_wheels},
        "conda": sorted(set(stack.packages.conda)),
        "apt": sorted(set(stack.packages.apt)),
    }
    return {key: value for key, value in inputs.items() if value}


def changed_inputs(lock: Lock, inputs: dict[str, Any]) -> list[str]:
    return [key for key in {**inputs, **lock.inputs} if inputs.get(key) != lock.inputs.get(key)]


def why_outdated(lock: Lock, file: StackFile) -> list[str]:
    """The keys in which the stack differs from what was locked; none if the lock is current."""
    changed = changed_inputs(lock, inputs_of(file))
    if file.stack.platforms and set(file.stack.platforms) != set(lock.platforms):
        changed.append("platforms")
    return changed
