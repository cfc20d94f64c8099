"""Checks which cuDNN and NCCL may replace a framework's own. `check` and `lock` both use it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from stackbuild.accelerators.cuda.config import CudaConfig
from stackbuild.facts.rows import mismatch
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding
from stackbuild.versions import fields, is_older, shortened

TITLES = {"cudnn": "cuDNN", "nccl": "NCCL"}

_CONSEQUENCE = {
    "cudnn": "cuDNN must have the same major version, and the same or a later minor version.",
    "nccl": "An older NCCL lacks functions that the framework links to.",
}


def library_pins(config: CudaConfig) -> dict[str, str]:
    """Return the cuDNN and NCCL versions that the stack pins, by library."""
    pins = {"cudnn": config.pins.cudnn, "nccl": config.pins.nccl}
    return {library: pin for library, pin in pins.items() if pin}


def known_libraries(config: CudaConfig) -> dict[str, str]:
    """Return the cuDNN and NCCL versions that the compatibility data gives for the build."""
    build = config.build
    own = {
        "cudnn": build and build.cudnn,
        "nccl": (build and build.nccl) or config.framework.oldest_nccl,
    }
    return {library: version for library, version in own.items() if version}


def can_replace(pin: str, built_with: str) -> bool:
    """Return whether a library has the same major version, and no older minor version."""
    return fields(pin)[0] == fields(built_with)[0] and not is_older(pin, built_with, 2)


def judge_library_pins(
    context: RuleContext, config: CudaConfig, title: str, own: Mapping[str, str], *, confirmed: bool
) -> Iterator[Finding]:
    """Report the cuDNN and NCCL pins that the framework cannot use.

    `title` names the framework in messages, and `own` has the versions that it was built with.
    Unless those are `confirmed`, a mismatch is only a warning.
    """
    wording = context.wording
    for library, pin in library_pins(config).items():
        built_with = own.get(library)
        if not built_with or can_replace(pin, built_with):
            continue
        is_other_major = fields(pin)[0] != fields(built_with)[0]
        is_lenient = library == "cudnn" and not config.framework.is_strict_on_cudnn
        is_certain = confirmed and (is_other_major or not is_lenient)
        name, fitting = TITLES[library], shortened(built_with, 3)
        message = f"{title} needs {name} {fitting}, but {wording.subject_that('pins')} {pin}"
        versions = f"{fitting} or a later {fields(fitting)[0]}.x"
        if any((flaw.package, flaw.avoid) == (library, fitting) for flaw in context.facts.flaws):
            versions = f"a {fields(fitting)[0]}.x later than {fitting}"
        fix = wording.or_remove(wording.change({f"cuda.{library}": versions}))
        where = context.own_place(("cuda", library), ("framework", "version"), ("cuda", "version"))
        if library == "cudnn":
            yield mismatch(is_certain, "cudnn-mismatch", message, fix, where, _CONSEQUENCE[library])
        else:
            yield mismatch(is_certain, "nccl-mismatch", message, fix, where, _CONSEQUENCE[library])
