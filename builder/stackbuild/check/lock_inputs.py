"""What a lock is made from, and whether a lock still matches its stack."""

from __future__ import annotations

from typing import Any

from stackbuild.accelerators.ascend.config import choose_ascend
from stackbuild.cache.source_archives import sha256_of_local
from stackbuild.check.checked import Checked
from stackbuild.fileio import sha256_of_json
from stackbuild.lockfile.model import Lock
from stackbuild.stack.profiles import PROFILES
from stackbuild.stack.validation import Model
from stackbuild.stack.values import is_local
from stackbuild.stack.yaml_reader import read_document

# The inputs that each part of a lock follows from. Wheels can bring needs for Debian's packages.
_EVERYWHERE = ("base", "framework", "cann", "cuda", "facts", "source_builds")
INPUTS_OF_PART = {
    "python": (*_EVERYWHERE, "python", "profile", "as_of", "pip", "local_wheels", "conda"),
    "debian": (*_EVERYWHERE, "security_updates", "apt"),
    "cann": ("cann", "installers"),
    "base": ("base",),
}


def inputs_of(checked: Checked) -> dict[str, Any]:
    """Empty values are left out, so that a key added by a later release outdates no lock."""
    file, stack = checked.file, checked.file.stack
    debian = checked.facts.base_of(stack)
    choice = choose_ascend(stack, checked.facts)
    installers: dict[str, Any] = {}
    if stack.ascend and choice:
        options = stack.ascend.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        installers = {
            key: options[key] for key in ("kernels", "nnal", "installers") if key in options
        }
        installers["chip"] = choice.chip
    local_wheels = sorted(filter(is_local, stack.packages.pip))
    inputs = {
        "base": debian.name if debian else {"image": stack.base_image},
        "security_updates": stack.security_updates and debian and debian.has_security_updates,
        "python": stack.python,
        "framework": f"{stack.framework.name} {stack.framework.version}",
        "cann": choice and choice.cann,
        "installers": installers,
        "cuda": stack.cuda and {"version": "default", **_set_in(stack.cuda, "gpus", "driver")},
        "source_builds": _set_in(stack.source_builds, "env"),
        "profile": PROFILES[stack.profile].pip and stack.profile,
        "facts": [sha256_of_json(read_document(file.folder / name).data) for name in stack.facts],
        "as_of": stack.as_of,
        "pip": sorted(set(stack.packages.pip)),
        "local_wheels": {path: sha256_of_local(file.folder / path) for path in local_wheels},
        "conda": sorted(set(stack.packages.conda)),
        "apt": sorted(set(stack.packages.apt)),
    }
    return {key: value for key, value in inputs.items() if value}


def _set_in(section: Model, *left_out: str) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude=set(left_out), exclude_defaults=True)


def changed_inputs(lock: Lock, inputs: dict[str, Any]) -> list[str]:
    return [key for key in {**inputs, **lock.inputs} if inputs.get(key) != lock.inputs.get(key)]


def why_outdated(lock: Lock, checked: Checked) -> list[str]:
    """The keys in which the stack differs from what was locked; none if the lock is current."""
    changed, platforms = changed_inputs(lock, inputs_of(checked)), checked.file.stack.platforms
    if platforms and set(platforms) != set(lock.platforms):
        changed.append("platforms")
    return changed
