"""Searches the compatibility data for the newest stacks that pass `check` on a machine."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from packaging.version import Version

from stackbuild.check.advice import findings_with, toolkits_for, with_fitting_python
from stackbuild.check.context import StackContext, validate_stack
from stackbuild.check.cpu_build import is_cuda_by_default, with_cpu_index
from stackbuild.facts.changes import changed
from stackbuild.facts.rule_context import Wording
from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding, has_errors
from stackbuild.recommend.hardware import Hardware
from stackbuild.stack.python_sections import CPU_SUFFIX
from stackbuild.stack.yaml_reader import Document

# With only these warnings, a stack is known to work on the machine, or likely to.
_CAVEATS = ("bad-release", "driver-limited", "gpu-through-ptx")
# These are about the stack's own names or release, and so hold no combination back.
_ABOUT_THE_REQUEST = ("ambiguous-chip", "unknown-release")
_MAX_REASONS = 3


@dataclass(frozen=True)
class Recommendation:
    """A combination of versions that passes `check` on the machine."""

    # The framework's name and version, such as "torch" and "2.10.0".
    framework: str
    version: str
    # Such as "CUDA 12.8" or "CANN 8.5.0". Empty on the CPU.
    toolkit: str
    python: str
    # Whether the framework's wheel is only on its vendor's index, which mirrors of PyPI lack.
    needs_vendor_index: bool
    # The warnings that `check` has for it.
    warnings: tuple[Finding, ...]
    # Why the next release does not fit as well. Empty for the newest release.
    held_back_by: tuple[str, ...]
    # The versions that the requested packages resolve to beside it.
    packages: dict[str, str]
    # The keys of its stack file.
    keys: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """What a search is for."""

    facts: Facts
    hardware: Hardware
    python: str | None
    packages: Sequence[str]
    # The Python to start from, if the packages prefer one. Unlike `python`, it can be changed.
    likely_python: str | None = None

    def context_for(self, framework: str, version: str) -> StackContext:
        """Return the stack of this release. Raises `BadInput` if an option is not valid."""
        data = {
            **self.hardware.stack_keys(),
            "python": self.python or self.likely_python or usual_python(self.hardware),
            "framework": {"name": framework, "version": version},
            "packages": {"pip": list(self.packages)},
        }
        document = Document("the options", data, {(): "the options"})
        wording = Wording("the stack", hosts="the machine has")
        return StackContext(validate_stack(document, self.facts), self.facts, document, wording)


def usual_python(hardware: Hardware) -> str:
    """Return the Python with the most wheels. Huawei's wheels and CANN lag behind."""
    return "3.11" if hardware.device == "ascend" else "3.12"


def best_of(
    request: Request, framework: str, versions: Sequence[str]
) -> tuple[list[Recommendation], tuple[str, ...]]:
    """Return what to recommend of `versions`, which start with the newest, and why none fits.

    The first is the newest with no warning. It may be followed by the newest that the default
    index has, and by a newer one that has a caveat.
    """
    found: dict[str, Recommendation] = {}
    reasons: tuple[str, ...] = ()
    nearest: list[tuple[int, tuple[str, ...]]] = []
    for version in versions:
        tried = list(_combinations(request, framework, version))
        usable = [one for one in tried if _is_usable(one.warnings)]
        for one in sorted(usable, key=lambda one: one.needs_vendor_index):
            role = "vendor" if one.needs_vendor_index else "default"
            if one.warnings:
                role = "default with a caveat" if found and role == "default" else "caveat"
            if role != "caveat" or not found:
                found.setdefault(role, replace(one, held_back_by=reasons))
        if "default" in found:
            break
        if tried:
            reasons = _reasons(request.facts, framework, version, tried)
            nearest.append((min(len(one.warnings) for one in tried), reasons))
    unknown = ("the compatibility data has no build of it for this platform",)
    return _ranked(found), min(nearest, key=lambda pair: pair[0], default=(0, unknown))[1]


def _ranked(found: dict[str, Recommendation]) -> list[Recommendation]:
    """Order the recommendations, without those that offer nothing over an earlier one."""
    vendor, default, caveat = map(found.get, ("vendor", "default", "caveat"))
    if vendor and default and vendor.version == default.version:
        vendor = None
    if caveat and any(one and one.version == caveat.version for one in (vendor, default)):
        caveat = None
    ranked = [one for one in (vendor, default, caveat) if one]
    if all(one.needs_vendor_index for one in ranked) and "default with a caveat" in found:
        ranked.append(found["default with a caveat"])
    return ranked


def _is_usable(findings: Sequence[Finding]) -> bool:
    return not has_errors(findings) and all(one.code in _CAVEATS for one in findings)


def _combinations(request: Request, framework: str, version: str) -> Iterator[Recommendation]:
    context = request.context_for(framework, version)
    hardware = request.hardware
    needs_cpu_index = bool(
        hardware.device != "cuda"
        and with_cpu_index(request.facts, framework)
        and is_cuda_by_default(context, hardware.platform)
    )
    if needs_cpu_index and hardware.device == "cpu":
        context = request.context_for(framework, Version(version).public + CPU_SUFFIX)
    for toolkit in toolkits_for(context.stack, request.facts):
        if request.packages and not toolkit.suits_default_index:
            continue
        changes, findings = with_fitting_python(context, toolkit.key)
        if request.python and "python" in changes:
            changes, findings = toolkit.key, findings_with(context, toolkit.key)
        kept = tuple(one for one in findings if one.code not in _ABOUT_THE_REQUEST)
        stack = changed(context.stack, changes)
        keys = {key: value for key, value in stack.as_data().items() if key != "name"}
        yield Recommendation(
            framework=framework,
            version=version,
            toolkit=toolkit.title,
            python=stack.python,
            needs_vendor_index=toolkit.needs_vendor_index or needs_cpu_index,
            warnings=kept,
            held_back_by=(),
            packages={},
            keys=keys,
        )


def _reasons(
    facts: Facts, framework: str, version: str, tried: Sequence[Recommendation]
) -> tuple[str, ...]:
    """Say why no combination of one release is both clean and on the default index."""
    title = f"{facts.framework(framework).title} {version}"
    reasons = []
    # The oldest toolkits come nearest to fitting an old driver or an old device.
    for one in reversed(tried):
        build = f"build for {one.toolkit}" if "cuda" in one.keys else "CPU build"
        worst = min(one.warnings, key=lambda found: found.severity != "error", default=None)
        why = worst.message if worst else f"its {build} is only on the vendor's index"
        reasons.append(why if why.startswith(title) else f"{title}: {why}")
    return tuple(dict.fromkeys(reasons))[:_MAX_REASONS]
