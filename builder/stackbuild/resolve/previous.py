"""Decides which pins a new lock keeps from an earlier one."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from packaging.utils import canonicalize_name

from stackbuild.check.checked import CheckedStack
from stackbuild.check.lock_inputs import LockPart, affects, changed_inputs
from stackbuild.findings import BadInput, error, nearest
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import Lock, PlatformLock, read_lock
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.python_sections import Framework

# False keeps every pin, and True keeps none. A collection of names updates only those packages.
Update = bool | Collection[str]


def inherited_lock(checked: CheckedStack) -> Lock | None:
    """Return the lock of the nearest stack that this one extends and that has one."""
    paths = (ancestor.with_suffix(".lock") for ancestor in checked.file.ancestors)
    return next((read_lock(path) for path in paths if path.exists()), None)


@dataclass(frozen=True)
class PreviousLock:
    """The lock to start from, and which of its pins still hold. It may have no platforms."""

    platforms: Mapping[str, PlatformLock]
    # The inputs in which the stack differs from what was locked.
    changed: frozenset[str]
    # Whether the user asked to update everything, and otherwise which packages.
    updates_all: bool
    to_update: frozenset[str]
    # Set for a parent's lock with another framework or Python. Its wheel versions are not reused.
    is_unrelated: bool
    # The framework that it chose for a stack that leaves that open.
    framework: Framework | None

    @classmethod
    def of(
        cls, checked: CheckedStack, own: Lock | None, inputs: dict[str, Any], update: Update
    ) -> PreviousLock:
        """Start from `own`, or else from the lock of a parent, so that the two share layers."""
        lock = own or inherited_lock(checked)
        changed = frozenset(changed_inputs(lock, inputs) if lock else ())
        locked_repairs = set(lock.repairs or ()) if lock else set()
        dropped = locked_repairs.difference(checked.repairs)
        for repair in locked_repairs.symmetric_difference(checked.repairs):
            changed |= {"apt_repairs" if repair.kind == "apt" else "pip_repairs"}
        previous = cls(
            platforms=lock.platforms if lock else {},
            changed=changed,
            updates_all=update is True,
            to_update=frozenset(() if isinstance(update, bool) else map(canonicalize_name, update)),
            is_unrelated=own is None and bool(changed & {"framework", "python"}),
            framework=lock.framework if lock else None,
        )
        previous._check_names_to_update(has_base_image=bool(checked.stack.base_image))
        # A package that a dropped repair held back is free to move again.
        released = {project_of(one.requirement) for one in dropped if one.kind == "constraint"}
        return replace(previous, to_update=previous.to_update | released)

    def pins(self, files: Iterable[LockedFile]) -> list[LockedFile]:
        """Return those of `files` that the user has not asked to update."""
        if self.updates_all:
            return []
        return [file for file in files if canonicalize_name(file.name) not in self.to_update]

    def pip_pins(self, files: Iterable[LockedFile], stack: Stack) -> list[LockedFile]:
        """Return the Python packages to keep. A repository's commit outlasts the versions."""
        # A changed as_of asks for that day's versions, even if it still allows the old ones.
        are_outdated = self.is_unrelated or ("as_of" in self.changed and stack.as_of)
        return [file for file in self.pins(files) if file.commit or not are_outdated]

    def keeps(self, part: LockPart, files: Sequence[LockedFile]) -> bool:
        """Return whether a part of the lock, which has these files, can stay as it is."""
        return not affects(part, self.changed) and len(self.pins(files)) == len(files)

    def _check_names_to_update(self, *, has_base_image: bool) -> None:
        groups = (group for part in self.platforms.values() for group in part.groups.values())
        known: set[str] = {canonicalize_name(file.name) for group in groups for file in group}
        known |= {
            canonicalize_name(m.repo) for p in self.platforms.values() for m in p.models or ()
        }
        if not known:
            return
        if has_base_image:
            known.add("base")
        if unknown := sorted(self.to_update - known):
            guess = nearest(unknown[0], known)
            fix = f"did you mean {guess}?" if guess else "name a package that is in the lock"
            raise BadInput(error("unknown-package", f"the lock has no package {unknown[0]}", fix))
