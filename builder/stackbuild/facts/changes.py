"""Describes a change of a stack's version pins, which a finding's fix or `recommend` proposes."""

from __future__ import annotations

from collections.abc import Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import project_of
from stackbuild.versions import with_three_fields

# The new value of each key, such as cuda.version.
Changes = Mapping[str, str]
# A key that starts with this names a package under packages.pip. Its value is the requirement.
PIP = "packages.pip."


def changed(stack: Stack, changes: Changes) -> Stack:
    """Return a copy of `stack` with `changes`, whose values must be valid and normalised."""
    for key, value in changes.items():
        section, _, name = key.partition(".")
        if key.startswith(PIP):
            others = [one for one in stack.packages.pip if project_of(one) != key.removeprefix(PIP)]
            new: object = stack.packages.model_copy(update={"pip": (*others, value)})
        else:
            new = getattr(stack, section).model_copy(update={name: value}) if name else value
        stack = stack.model_copy(update={section: new})
    return stack


def known_versions(facts: Facts, framework: str) -> list[str]:
    """Return the framework's final releases that the data names, the newest first."""
    ranges = [row.needs for row in facts.pairings if row.framework == framework]
    rows = [row for row in facts.releases if row.package == framework]
    ranges += [row.versions for row in (*rows, *facts.cuda_builds) if row.package == framework]
    named = {
        Version(with_three_fields(bound.version.removesuffix(".*")))
        for text in ranges
        for bound in SpecifierSet(text)
        if bound.operator in ("==", "<=", ">=")
    }
    finals = (str(one) for one in sorted(named, reverse=True) if str(one) == one.base_version)
    return [one for one in finals if any(within(one, row.versions) for row in rows)]
