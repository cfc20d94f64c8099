"""Decides which environment markers can hold in an image, before its exact Python is known."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from packaging.markers import Marker

from stackbuild.packages.python_target import ANY_PATCH, Target
from stackbuild.platforms import PLATFORMS


def may_hold(
    marker: Marker | str | None, python: str, extras: Iterable[str] = (), groups: Iterable[str] = ()
) -> bool:
    """Return whether a marker holds on some platform, for some release of this Python series."""
    if not marker:
        return True
    chosen = {"extras": frozenset(extras), "dependency_groups": frozenset(groups)}
    targets = (
        Target(one, f"{python}.{patch}", "") for one in PLATFORMS for patch in (0, ANY_PATCH)
    )
    with suppress(ValueError, KeyError):
        return any(
            Marker(str(marker)).evaluate({**target.markers, **chosen, "extra": extra})
            for target in targets
            for extra in ("", *chosen["extras"])
        )
    return True
