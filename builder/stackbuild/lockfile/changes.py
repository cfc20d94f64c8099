"""What differs between two locks of one platform."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from stackbuild.lockfile.model import PlatformLock


@dataclass(frozen=True)
class Change:
    """A package that was added, removed or changed between two locks.

    If `before` and `after` are equal, the version is the same but the file is different.
    """

    # One of base, pip, conda, debian, cann, data, models, or build (what only source builds use).
    group: str
    name: str
    # The version in the first lock, or None if the package was added.
    before: str | None
    # The version in the second lock, or None if the package was removed.
    after: str | None


def changes_between(old: PlatformLock | None, new: PlatformLock | None) -> Iterator[Change]:
    """Yield the packages whose files differ. None stands for a lock without this platform."""
    sides = [_pins_of(lock) if lock else {} for lock in (old, new)]
    for group in {**sides[0], **sides[1]}:
        before, after = (side.get(group, {}) for side in sides)
        for name in sorted({*before, *after}):
            one, other = before.get(name), after.get(name)
            if not one or not other or one[1] != other[1]:
                yield Change(group, name, one[0] if one else None, other[0] if other else None)


def _pins_of(lock: PlatformLock) -> dict[str, dict[str, tuple[str, list[str]]]]:
    """Return each package's version and hashes, by its group and its name."""
    pins = {
        group: {file.name: (file.version, [file.sha256]) for file in files}
        for group, files in lock.groups.items()
    }
    pins["models"] = {
        model.repo: (model.commit[:12], [model.commit, *(file.sha256 for file in model.files)])
        for model in lock.models or ()
    }
    return pins
