"""What a lock is made from, and whether a lock still matches its stack."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Literal

from stackbuild.cache.source_archives import sha256_of_local
from stackbuild.check.checked import CheckedStack
from stackbuild.fileio import sha256_of_json
from stackbuild.lockfile.model import Lock
from stackbuild.stack.file import StackFile
from stackbuild.stack.pip_entries import is_local
from stackbuild.stack.profiles import PROFILES
from stackbuild.stack.yaml_reader import read_document

# The inputs that each part of a lock does not depend on. It depends on any other input, such as a
# new accelerator's. Debian's part is also resolved again if the wheels need other packages.
_NOT_FOR_PYTHON = frozenset(
    {"security_updates", "apt", "installers", "apt_repairs", "data", "models"}
)
_NOT_FOR_DEBIAN = frozenset(
    {"python", "profile", "as_of", "pip", "local_wheels", "conda", "installers", "pip_repairs"}
    | {"constraints", "overrides", "excludes", "indexes", "project", "data", "models"}
)

LockPart = Literal["python", "debian", "cann", "base"]


def affects(part: LockPart, changed: Collection[str]) -> bool:
    """Return whether a change of these inputs makes that part of a lock outdated."""
    relevant = {
        "python": set(changed) - _NOT_FOR_PYTHON,
        "debian": set(changed) - _NOT_FOR_DEBIAN,
        "cann": set(changed) & {"cann", "installers"},
        "base": set(changed) & {"base"},
    }
    return bool(relevant[part])


def inputs_of(checked: CheckedStack) -> dict[str, Any]:
    """Return the stack's settings that its lock depends on, as JSON data.

    Empty values are left out, so that a key added by a later release does not outdate any lock.
    """
    file, stack = checked.file, checked.stack
    debian = checked.facts.base_of(stack)
    local_wheels = sorted(filter(is_local, stack.packages.pip))
    inputs = {
        "base": debian.name if debian else {"image": stack.base_image},
        "security_updates": stack.security_updates and debian and debian.has_security_updates,
        "python": stack.python,
        "framework": str(file.stack.framework),
        # What the lock chose for an open framework is its result, and not one of its inputs.
        **CheckedStack.of(file, checked.facts).accelerator.lock_inputs(),
        "compile": stack.compile,
        "source_builds": stack.source_builds.keys_set("env"),
        "profile": PROFILES[stack.profile].pip and stack.profile,
        "facts": [
            sha256_of_json(_with_lower_keys(read_document(file.directory / name).data))
            for name in stack.facts
        ],
        "as_of": stack.as_of,
        "pip": sorted(set(stack.packages.pip)),
        "local_wheels": {path: sha256_of_local(file.directory / path) for path in local_wheels},
        "constraints": sorted(set(stack.constraints)),
        "overrides": sorted(set(stack.overrides)),
        "excludes": sorted(set(stack.excludes)),
        "indexes": [{"name": name, **index.keys_set()} for name, index in stack.indexes.items()],
        "project": _project_inputs(file),
        "conda": sorted(set(stack.packages.conda)),
        "apt": sorted(set(stack.packages.apt)),
        "data": {entry.source: entry.sha256 or "" for entry in stack.files if entry.is_url},
        "models": [model.keys_set("target") for model in stack.models],
    }
    return {key: value for key, value in inputs.items() if value}


def _project_inputs(file: StackFile) -> dict[str, Any] | None:
    """Return what the build of the project needs. Its dependencies are among the stack's own."""
    if not file.stack.project:
        return None
    from stackbuild.project.dependencies import metadata_in

    metadata = metadata_in(file.directory / file.stack.project.path)
    return {
        "name": metadata.name,
        "build_requires": sorted(metadata.build_requires),
        "setup_imports": sorted(metadata.setup_imports),
        "languages": list(metadata.languages),
    }


def _with_lower_keys(data: Any) -> Any:
    """Return `data` with all keys in lower case, as every release has hashed a facts file."""
    if isinstance(data, dict):
        return {key.lower(): _with_lower_keys(value) for key, value in data.items()}
    return list(map(_with_lower_keys, data)) if isinstance(data, list) else data


def changed_inputs(lock: Lock, inputs: dict[str, Any]) -> list[str]:
    """Return the keys whose values differ between `inputs` and the lock's own inputs."""
    return [key for key in {**inputs, **lock.inputs} if inputs.get(key) != lock.inputs.get(key)]


def why_outdated(lock: Lock, checked: CheckedStack) -> list[str]:
    """Return the keys that changed since the stack was locked. Empty if the lock is current."""
    changed, platforms = changed_inputs(lock, inputs_of(checked)), checked.stack.platforms
    if platforms and set(platforms) != set(lock.platforms):
        changed.append("platforms")
    return changed
