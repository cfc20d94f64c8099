"""What a stack asks of each resolver, with the undeclared needs of its packages added."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stackbuild.compat.facts import Facts, Need
from stackbuild.stack.model import Stack
from stackbuild.stack.values import is_local_wheel


@dataclass(frozen=True)
class Wanted:
    pip: tuple[str, ...]
    constraints: tuple[str, ...]
    conda: tuple[str, ...]
    apt: tuple[str, ...]


def requirements_of(stack: Stack) -> Iterator[tuple[int, Requirement]]:
    """The stack's named requirements, each with its index in `packages.pip`."""
    for index, text in enumerate(stack.packages.pip):
        if not is_local_wheel(text):
            yield index, Requirement(text)


def contradicts(requirement: Requirement, constraint: str) -> bool:
    bound = Requirement(constraint)
    if canonicalize_name(requirement.name) != canonicalize_name(bound.name):
        return False
    return (requirement.specifier & bound.specifier).is_unsatisfiable()


def wanted_by(stack: Stack, facts: Facts, resolved: Mapping[str, str] | None = None) -> Wanted:
    """`resolved` holds the versions of wheels, once they are known, which may add needs."""
    framework = facts.framework(stack.framework.name)
    versions = {**(resolved or {}), framework.name: stack.framework.version}
    needs: list[Need] = []
    for package, version in sorted(versions.items()):
        needs += facts.needs_of(package, version)
    # A stack's own pin outranks a constraint; `check` has already judged the pair.
    constraints = [
        need.constrain
        for need in needs
        if need.constrain
        and not any(contradicts(pin, need.constrain) for _, pin in requirements_of(stack))
    ]
    pip = [f"{framework.distribution}=={stack.framework.version}", "pip", *stack.packages.pip]
    apt = [*facts.base(stack.base).packages, *stack.packages.apt]
    return Wanted(
        pip=tuple(dict.fromkeys(pip + [name for need in needs for name in need.pip])),
        constraints=tuple(constraints),
        conda=(f"python={stack.python}", *stack.packages.conda),
        apt=tuple(dict.fromkeys(apt + [name for need in needs for name in need.apt])),
    )
