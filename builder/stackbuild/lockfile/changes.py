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

    # One of base, pip, conda, debian, cann, or build (for what only source builds use).
    group: str
    name: str
    # The version in the first lock, or None if the package was added.
    before: str | None
    # The version in the second lock, or None if the package was removed.
    after: str | None


def changes_between(old: PlatformLock | None, new: PlatformLock | None) -> Iterator[Change]:
    """Yield the packages whose files differ. None stands for a lock without this platform."""
    groups = [lock.groups if lock else {} for lock in (old, new)]
    for group in {**groups[0], **groups[1]}:
        before, after = ({file.name: file for file in side.get(group, ())} for side in groups)
        for name in sorted({*before, *after}):
            one, other = before.get(name), after.get(name)
            if not one or not other or one.sha256 != other.sha256:
                yield Change(
                    group, name, one.version if one else None, other.version if other else None
                )
