"""Builds the error that the resolvers share."""

from __future__ import annotations

from collections.abc import Iterable

from stackbuild.findings import Unavailable, error
from stackbuild.net.sources import SETTING_OF_SOURCE


def index_unreachable(source: str, reasons: Iterable[str], offline: bool) -> Unavailable:
    """Return the error for a package index that could not be read."""
    if offline:
        message = f"locking needs the {source} index, but --offline forbids network access"
        fix = "run `stackbuild lock` on a machine with network access, and copy the lock here"
        return Unavailable(error("offline", message, fix))
    message = f"the {source} index could not be read"
    fix = f"check the network, or set {SETTING_OF_SOURCE[source]} to a mirror"
    return Unavailable(error("index-unreachable", message, fix, detail="\n".join(reasons)))
