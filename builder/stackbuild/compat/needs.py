"""What a stack asks of each resolver, with the undeclared needs of its packages added."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stackbuild.ascend.choice import choose_ascend
from stackbuild.compat.fact import within
from stackbuild.compat.facts import Conditional, Facts, Supply
from stackbuild.stack.model import Stack
from stackbuild.stack.profiles import PROFILES
from stackbuild.stack.values import project_of

C = TypeVar("C", bound=Conditional)


@dataclass(frozen=True)
class Wanted:
    pip: tuple[str, ...]
    constraints: tuple[str, ...]
    conda: tuple[str, ...]
    apt: tuple[str, ...]


def contradicts(requirement: Requirement, constraint: str) -> bool:
    bound = Requirement(constraint)
    if canonicalize_name(requirement.name) != canonicalize_name(bound.name):
        return False
    return (requirement.specifier & bound.specifier).is_unsatisfiable()


def versions_in(stack: Stack, facts: Facts, wheels: Mapping[str, str]) -> dict[str, str]:
    """What facts can be about: the wheels, as far as they are known, the framework and CANN."""
    versions = {**wheels, stack.framework.name: stack.framework.version}
    if ascend := choose_ascend(stack, facts):
        versions["cann"] = ascend.order
    return versions


def applying(rows: Iterable[C], stack: Stack, versions: Mapping[str, str]) -> Iterator[C]:
    for row in rows:
        is_about = row.package in versions and within(versions[row.package], row.versions)
        is_beside = row.beside is None or row.beside in versions
        if (
            is_about
            and is_beside
            and row.unless not in versions
            and row.device in (None, stack.device)
        ):
            yield row


def supply_of(stack: Stack, facts: Facts) -> Supply | None:
    return next(
        applying(facts.supplies, stack, {stack.framework.name: stack.framework.version}), None
    )


def distribution_of(stack: Stack, facts: Facts) -> str:
    supply = supply_of(stack, facts)
    return (supply and supply.distribution) or facts.framework(stack.framework.name).distribution


def omitted_paths(
    stack: Stack, facts: Facts, wheels: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """For each wheel that is trimmed, the patterns of the files to leave out."""
    omitted: dict[str, tuple[str, ...]] = {}
    for row in applying(facts.omissions, stack, wheels):
        if stack.slim or not row.optional:
            omitted[row.package] = (*omitted.get(row.package, ()), *row.paths)
    return omitted


def wanted_by(stack: Stack, facts: Facts, wheels: Mapping[str, str] | None = None) -> Wanted:
    """`wheels` holds the resolved versions, once they are known, which may add needs."""
    framework = stack.framework
    needs = list(applying(facts.needs, stack, versions_in(stack, facts, wheels or {})))
    named = set(map(project_of, stack.packages.pip))
    bounds = [need.constrain for need in needs if need.constrain]
    bounds += [
        row.package + row.versions
        for row in facts.pairings
        if row.package in named
        and row.framework == framework.name
        and within(framework.version, row.needs)
    ]
    # A stack's own pin outranks a constraint; `check` has already judged the pair.
    pins = [requirement for _, requirement in stack.packages.requirements()]
    constraints = [bound for bound in bounds if not any(contradicts(pin, bound) for pin in pins)]

    pip = [f"{distribution_of(stack, facts)}=={framework.version}", "pip", *stack.packages.pip]
    pip += PROFILES[stack.profile].pip
    if ascend := choose_ascend(stack, facts):
        pip += ascend.requirements
    apt = [*facts.base(stack.base).packages, *stack.packages.apt]
    return Wanted(
        pip=tuple(dict.fromkeys(pip + [name for need in needs for name in need.pip])),
        constraints=tuple(constraints),
        conda=(f"python={stack.python}", *stack.packages.conda),
        apt=tuple(dict.fromkeys(apt + [name for need in needs for name in need.apt])),
    )
