"""Tells the user which known bounds changed a lock, and which ones it still breaks."""

from __future__ import annotations

from collections.abc import Mapping

from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of
from stackbuild.facts.bounds import Bound
from stackbuild.facts.rows import mismatch
from stackbuild.findings import Finding, note, warning
from stackbuild.resolve.python.bound_search import Limit
from stackbuild.stack.pip_entries import project_of


def applied(checked: CheckedStack, limit: Limit, versions: Mapping[str, str]) -> Finding:
    """Return the note for a limit that changed the result."""
    bound, name = limit.bound, project_of(limit.requirement)
    cause, version = bound.package + bound.versions, versions.get(bound.package)
    if version and bound.is_about(bound.package, version):
        cause = f"{bound.package} {version}"
    chosen = f"{name} {versions[name]} is locked" if name in versions else f"{name} is left out"
    message = f"{chosen}, since {cause} needs {bound.needs}"
    where = checked.where_package(bound.package, bound.other)
    return note("known-bound", message, where=where, detail=_reason(bound))


def broken(checked: CheckedStack, bound: Bound, versions: Mapping[str, str]) -> Finding:
    """Return the finding for a bound that no allowed choice of versions meets."""
    own, where = f"{bound.package} {versions[bound.package]}", checked.where_package
    choices = [f"allow {text}" for text in bound.other_releases()]
    if bound.other == "cuda":
        message = f"{own} needs {bound.needs}, but this stack has CUDA {versions['cuda']}"
        fix = f"use a build of {bound.package} for this CUDA, or set cuda.version to fit it"
        place = where(bound.package)
        return mismatch(bound.confirmed, "cuda-mismatch", message, fix, place, _reason(bound))
    if bound.other in versions:
        found = f"the lock has {bound.other} {versions[bound.other]}"
    else:
        found = "it cannot be installed"
    is_framework = bound.other == distribution_of(checked)
    choices.insert(0, f"use {bound.needs}" if is_framework else f"allow {bound.needs}")
    pins = [
        f"{checked.where('packages', 'pip', index)} asks for {text}."
        for index, text in enumerate(checked.stack.packages.pip)
        if project_of(text) in (bound.package, bound.other)
    ]
    return warning(
        "broken-bound",
        f"{own} needs {bound.needs}, but {found}",
        f"change the requirements to {', or to '.join(choices)}",
        where(bound.package, bound.other),
        "\n".join([*pins, _reason(bound)]),
    )


def _reason(bound: Bound) -> str:
    return f"The reason: {bound.why}.\nSource: {bound.source}"
