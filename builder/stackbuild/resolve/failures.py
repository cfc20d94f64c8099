"""Builds the error that the resolvers share."""

from __future__ import annotations

from collections.abc import Iterable

from stackbuild.findings import Unavailable, error
from stackbuild.net.http import FetchFailed, Refused
from stackbuild.net.package_indexes import SignInPage, variable_prefix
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


def unreadable_index(
    title: str, name: str | None, failure: FetchFailed, offline: bool, where: str = ""
) -> Unavailable:
    """Return the error for one index of Python packages. `name` is None if it has no name."""
    if offline:
        return index_unreachable("pypi", [], offline)
    credentials = "put its credentials in ~/.netrc, "
    credentials += "or in its URL in STACKBUILD_PIP_INDEX or in pip's or uv's settings"
    if name:
        prefix = variable_prefix(name)
        credentials = f"set {prefix}_USERNAME and {prefix}_PASSWORD, or use ~/.netrc"
    if isinstance(failure, Refused):
        message, fix = f"{title} refused access (HTTP {failure.status})", credentials
    elif isinstance(failure, SignInPage):
        message = f"{title} answered with a sign-in page"
        fix = f"check its address and any proxy; if it needs credentials, {credentials}"
    else:
        message, fix = f"{title} could not be read", "check its address and the network"
    return Unavailable(error("index-unreachable", message, fix, where, str(failure)))
