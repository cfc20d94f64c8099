"""What a stack asks of each resolver, with the undeclared needs of its packages added."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from stackbuild.check.context import StackContext
from stackbuild.facts.compilers import Compiler
from stackbuild.facts.conditional import Conditional
from stackbuild.facts.rows import within
from stackbuild.facts.tables import BuildNeed, Facts, Pairing, Supply
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.profiles import PROFILES

C = TypeVar("C", bound=Conditional)


@dataclass(frozen=True)
class Wanted:
    """The requirements to pass to the pip, conda and apt resolvers."""

    pip: tuple[str, ...]
    constraints: tuple[str, ...]
    conda: tuple[str, ...]
    apt: tuple[str, ...]


@functools.lru_cache(maxsize=1 << 12)
def contradicts(requirement: Requirement, constraint: str) -> bool:
    """Return whether both name the same package, and no version satisfies both."""
    bound = Requirement(constraint)
    if canonicalize_name(requirement.name) != canonicalize_name(bound.name):
        return False
    return (requirement.specifier & bound.specifier).is_unsatisfiable()


def versions_in(context: StackContext, wheels: Mapping[str, str]) -> dict[str, str]:
    """Return the versions that facts can be about: `wheels`, the framework and the toolkit."""
    return {**wheels, **frameworks_in(context, wheels), **context.accelerator.versions()}


def frameworks_in(context: StackContext, wheels: Mapping[str, str]) -> dict[str, str]:
    """Return the version of each framework among `wheels` and of the stack's own, by name."""
    own, name_of = context.stack.framework, context.facts.framework_of
    found = {name: version for wheel, version in wheels.items() if (name := name_of(wheel))}
    return found if own.is_none else {**found, own.name: own.version}


def applying(rows: Iterable[C], stack: Stack, versions: Mapping[str, str]) -> Iterator[C]:
    """Yield the rows whose conditions hold for this stack and these package versions."""
    device = stack.device
    for row in rows:
        is_about = row.package in versions and within(versions[row.package], row.versions)
        is_beside = row.beside is None or row.beside in versions
        is_for_cuda = not row.cuda or ("cuda" in versions and within(versions["cuda"], row.cuda))
        is_for_device = row.device in (None, device) and is_for_cuda
        if is_about and is_beside and is_for_device and row.unless not in versions:
            yield row


def supply_of(context: StackContext) -> Supply | None:
    """Return where the framework's wheel comes from, or None for the index and its usual name."""
    return next(applying(context.facts.supplies, context.stack, versions_in(context, {})), None)


def compiler_of(context: StackContext) -> Compiler | None:
    """Return the framework's run-time compiler, or None if there is no data on one."""
    return next(applying(context.facts.compilers, context.stack, versions_in(context, {})), None)


def distribution_of(context: StackContext) -> str:
    """Return the name of the framework's wheel, which is empty if there is no framework."""
    return context.facts.distribution(context.stack)


def omitted_paths(
    stack: Stack,
    facts: Facts,
    wheels: Mapping[str, str],
    conda: Iterable[LockedFile],
    cuda: str | None,
) -> dict[str, tuple[str, ...]]:
    """Map each wheel that is trimmed to the patterns of the files to leave out."""
    versions = dict(wheels)
    if cuda:
        versions |= {"cuda": cuda} | {one.name: one.version for one in conda if one.name == "nccl"}
    omitted: dict[str, tuple[str, ...]] = {}
    for row in applying(facts.omissions, stack, versions):
        if stack.slim or not row.optional:
            omitted[row.package] = tuple(dict.fromkeys((*omitted.get(row.package, ()), *row.paths)))
    return omitted


def build_needs_of(facts: Facts, versions: Mapping[str, str]) -> list[BuildNeed]:
    """Return the undeclared needs of a source build.

    `versions` has the package that is built, and the packages that it is built with.
    """
    rows = (row for row in facts.build_needs if row.package in versions)
    return [row for row in rows if within(versions[row.package], row.versions)]


def wanted_by(context: StackContext, wheels: Mapping[str, str] | None = None) -> Wanted:
    """Collect everything that the stack needs from pip, conda and apt.

    `wheels` has the resolved versions once they are known. They may add further needs.
    """
    stack, facts, framework = context.stack, context.facts, context.stack.framework
    added = context.accelerator.requirements()
    needs = list(applying(facts.needs, stack, versions_in(context, wheels or {})))
    bounds = [need.constrain for need in needs if need.constrain]
    frameworks = frameworks_in(context, wheels or {})
    fitting = [
        row
        for row in facts.pairings
        if row.framework in frameworks and within(frameworks[row.framework], row.needs)
    ]
    bounds += _paired_versions(fitting)
    bounds += [*added.constraints, *_repairs(context, "constraint")]
    # The stack's own pin overrides a constraint. `check` has already reported the conflict.
    pins = stack.pins()
    constraints = [bound for bound in bounds if not any(contradicts(pin, bound) for pin in pins)]
    overridden = set(map(project_of, stack.overrides))
    constraints += (text for text in stack.constraints if project_of(text) not in overridden)

    pip = [] if framework.is_none else [f"{distribution_of(context)}=={framework.version}"]
    pip += ["pip", *stack.packages.pip]
    pip += [*added.pip, *PROFILES[stack.profile].pip, *_repairs(context, "pip")]
    base = facts.base_of(stack)
    apt = [*(base.packages if base else ()), *stack.packages.apt, *added.apt]
    apt += _repairs(context, "apt")
    if stack.compile and (compiler := compiler_of(context)):
        pip += compiler.pip
        apt += compiler.apt
    return Wanted(
        pip=tuple(dict.fromkeys(pip + [name for need in needs for name in need.pip])),
        constraints=tuple(constraints),
        conda=(f"python={stack.python}", *stack.packages.conda),
        apt=tuple(dict.fromkeys(apt + [name for need in needs for name in need.apt])),
    )


def _paired_versions(rows: Sequence[Pairing]) -> Iterator[str]:
    """Yield a constraint for each library: the span of its releases, or else its first row."""
    for package in dict.fromkeys(row.package for row in rows):
        ranges = [row.versions for row in rows if row.package == package]
        if len(ranges) > 1 and all(re.fullmatch(r"==[\d.]*\d", text) for text in ranges):
            releases = [Version(text.removeprefix("==")) for text in ranges]
            yield f"{package}>={min(releases)},<={max(releases)}"
        else:
            yield package + ranges[0]


def _repairs(context: StackContext, kind: str) -> list[str]:
    return [repair.requirement for repair in context.repairs if repair.kind == kind]
