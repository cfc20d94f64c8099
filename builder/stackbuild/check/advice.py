"""Finds the changes of a stack's pins that cure a finding. Each is judged before it is proposed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from stackbuild.accelerators.interface import Toolkit
from stackbuild.accelerators.registry import accelerator_named
from stackbuild.check.context import StackContext
from stackbuild.check.needs import contradicts
from stackbuild.check.rules import judge_pins
from stackbuild.facts.changes import PIP, Changes, changed, known_versions
from stackbuild.facts.rows import either, within
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding
from stackbuild.stack.model import Stack
from stackbuild.stack.python_sections import CPU_SUFFIX
from stackbuild.versions import fields

C = TypeVar("C", bound=RuleContext)

_PYTHONS = tuple(f"3.{minor}" for minor in range(7, 20))
# A cure may bring these warnings, since the stack works in spite of them.
_TOLERATED = ("ambiguous-chip", "bad-release", "driver-limited")
# These errors have fixes of their own, so a cure may leave them as they are.
_UNRELATED = (
    *("glibc-mismatch", "kernels-needed", "pin-conflict", "runtime-variable", "toolkit-package"),
    *("undeclared-constraint", "unsupported-device"),
)
_MAX_CHOICES = 5
_ABOUT_PYTHON = ("python-mismatch", "compile-unsupported")


def advising(context: C) -> C:
    """Return a context in which the rules' fixes propose other versions. That takes longer."""
    return replace(context, cures=_cures)


def findings_with(context: RuleContext, changes: Changes) -> list[Finding]:
    """Return the errors and warnings about the stack's pins after `changes`."""
    stack = changed(context.stack, changes)
    found = judge_pins(StackContext(stack, context.facts, context.document, context.wording))
    return [one for one in found if one.severity != "note" and one.code not in stack.waive]


def toolkits_for(stack: Stack, facts: Facts) -> list[Toolkit]:
    """Return the toolkits that go with the stack's release of its framework, the best first."""
    return list(accelerator_named(stack.device).toolkits(stack, facts))


def pythons_for(stack: Stack, facts: Facts) -> list[str]:
    """Return the Python versions of the stack's release, the nearest to the stack's own first."""
    release, minor = (
        facts.release(stack.framework.name, stack.framework.version),
        fields(stack.python)[1],
    )
    known = [one for one in _PYTHONS if release and within(one, release.python)]
    return sorted(known, key=lambda series: abs(fields(series)[1] - minor))


def with_fitting_python(context: RuleContext, changes: Changes) -> tuple[Changes, list[Finding]]:
    """Return `changes` with the nearest Python that fits them, and the findings that remain."""
    first = findings_with(context, changes)
    if any(one.code in _ABOUT_PYTHON for one in first):
        for python in pythons_for(changed(context.stack, changes), context.facts):
            found = findings_with(context, {**changes, "python": python})
            if not any(one.code in _ABOUT_PYTHON for one in found):
                return {**changes, "python": python}, found
    return changes, first


def _cures(context: RuleContext, code: str) -> list[Changes]:
    """Return the cures that change one key, or else the nearest one that changes several."""
    search, stack = _Search(context, code), context.stack
    if stack.framework.is_none:
        return []
    single: list[Changes] = []
    if code in _ABOUT_PYTHON:
        single += ({"python": one} for one in sorted(pythons_for(stack, context.facts), key=fields))
    single += (
        one.key for one in reversed(toolkits_for(stack, context.facts)) if not one.is_current
    )
    values: dict[str, list[str]] = {}
    for changes in filter(search.is_cure, single):
        for key, value in changes.items():
            values.setdefault(key, []).append(value)
    cures: list[Changes] = [
        {key: either(choices[:_MAX_CHOICES])} for key, choices in values.items()
    ]
    releases = ({"framework.version": version} for version in search.other_versions())
    cures += filter(None, [next(filter(search.is_cure, releases), None)])
    current = [one.further for one in toolkits_for(stack, context.facts) if one.is_current]
    libraries = {**_paired_libraries(stack, context.facts), **(current[0] if current else {})}
    cures += [libraries] if libraries and search.is_cure(libraries) else []
    return cures or list(filter(None, [search.nearest_combination()]))


class _Search:
    def __init__(self, context: RuleContext, code: str) -> None:
        self._context, self._code = context, code
        self._before = findings_with(context, {})

    def is_cure(self, changes: Changes) -> bool:
        return all(map(self._may_remain, findings_with(self._context, changes)))

    def _may_remain(self, finding: Finding) -> bool:
        if finding.code == self._code:
            return False
        is_old = any(
            (one.code, one.message) == (finding.code, finding.message) for one in self._before
        )
        if finding.severity == "error":
            return is_old and finding.code in _UNRELATED
        return is_old or finding.code in _TOLERATED

    def other_versions(self) -> list[str]:
        """Return the framework's other releases: the nearest later ones, then the earlier ones."""
        framework = self._context.stack.framework
        own = Version(framework.version)
        suffix = (
            CPU_SUFFIX if framework.is_cpu_build and self._context.stack.device != "cuda" else ""
        )
        versions = known_versions(self._context.facts, framework.name)
        later = [one for one in versions if fields(one)[:2] >= own.release[:2]]
        # Within a series, the latest patch stays first.
        later.sort(key=lambda version: fields(version)[:2])
        ordered = (one + suffix for one in dict.fromkeys((*later, *versions)))
        return [one for one in ordered if one != framework.version]

    def nearest_combination(self) -> Changes | None:
        for version in (None, *self.other_versions()):
            release = {"framework.version": version} if version else {}
            if cures := list(self._combinations(release)):
                return min(cures, key=len)
        return None

    def _combinations(self, release: Changes) -> Iterator[Changes]:
        stack, facts = changed(self._context.stack, release), self._context.facts
        libraries = _paired_libraries(stack, facts)
        for toolkit in toolkits_for(stack, facts):
            key = {} if toolkit.is_current else toolkit.key
            changes = {**release, **key, **toolkit.further, **libraries}
            changes_with_python, found = with_fitting_python(self._context, changes)
            if all(map(self._may_remain, found)):
                yield changes_with_python


def _paired_libraries(stack: Stack, facts: Facts) -> Changes:
    """Return new pins for the libraries, such as torchvision, that are made for another release."""
    framework, changes = stack.framework, {}
    rows = [row for row in facts.pairings if row.framework == framework.name]
    for package in dict.fromkeys(row.package for row in rows):
        for _, pin in stack.packages.requirements(package):
            fitting = [
                package + row.versions
                for row in rows
                if row.package == package and within(framework.version, row.needs)
            ]
            if fitting and all(contradicts(pin, text) for text in fitting):
                changes[PIP + package] = fitting[-1]
    return changes
