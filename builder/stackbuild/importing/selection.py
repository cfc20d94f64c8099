"""Selects the packages of an environment that a stack should list."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import replace

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.findings import Finding, warning
from stackbuild.importing import names
from stackbuild.importing.environment import Environment, Package
from stackbuild.packages.python_target import ANY_PATCH
from stackbuild.platforms import Platform
from stackbuild.project.text import MAX_BOUNDS, past_limit
from stackbuild.stack.values import package_name


def packages_on(
    environment: Environment, python: str, platform: Platform
) -> tuple[dict[str, Package], list[Finding]]:
    """Return the packages that pip would install for this Python and platform, and any conflicts.

    Repeated entries are merged. The key is the package's name, or its place if it has no name.
    """
    markers = {
        "python_version": python,
        "python_full_version": f"{python}.{ANY_PATCH}",
        "platform_machine": platform.machine,
        "sys_platform": "linux",
        "platform_system": "Linux",
        "extra": "",
    }

    def applies(marker: Marker | str | None) -> bool:
        with suppress(ValueError, KeyError):
            return not marker or Marker(str(marker)).evaluate(markers)
        return True

    found: dict[str, Package] = {}
    findings = []
    bounds = [one for one in environment.constraints if one.name]
    for index, package in enumerate((*environment.packages, *bounds)):
        key = package.name or package.archive or package.where
        if not applies(package.marker):
            continue
        if first := found.get(key):
            both = SpecifierSet(first.versions) & package.versions
            if len(both) > MAX_BOUNDS:
                raise past_limit(f"more than {MAX_BOUNDS} bounds on {key}", package.where)
            if both.is_unsatisfiable():
                message = f"{package} conflicts with {first} at {first.where}, which is kept"
                fix = "remove one of the two"
                findings.append(warning("pin-changed", message, fix, package.where))
                continue
            merged = replace(first, versions=str(both))
            versions = f"=={merged.version}" if merged.version else merged.versions
            extras = tuple(sorted({*first.extras, *package.extras}))
            found[key] = replace(first, versions=versions, extras=extras)
        elif index < len(environment.packages):
            requires = tuple(one for one in package.requires if applies(one.marker))
            found[key] = replace(package, requires=requires)
    return found, findings


def should_omit(package: Package, is_complete: bool) -> bool:
    """Return whether stackbuild or CANN provides the package, or the image has no use for it.

    A bound on setuptools in a hand-written list is kept, because it may be intentional.
    """
    patterns = [names.CANN_PACKAGES, names.CUDA_PACKAGES, names.OTHER_SYSTEMS]
    if is_complete or package.name != "setuptools" or not package.versions:
        patterns.append(names.INSTALLERS)
    return any(pattern.match(package.name) for pattern in patterns)


def top_level(
    packages: Mapping[str, Package], framework: str, dependencies: Set[str], is_complete: bool
) -> set[str]:
    """Return the packages that were requested, or that nothing else in the image requires."""
    graph = {
        key: [name for name in _names(package.requires) if name in packages and name != key]
        for key, package in packages.items()
        if not package.problem or key == framework
    }
    needed = {name for required in graph.values() for name in required}
    if is_complete and not any(package.requires for package in packages.values()):
        needed |= dependencies
    roots = {
        key
        for key, package in packages.items()
        if package.is_requested
        or package.archive
        or package.problem
        or (package.is_requested is None and key not in needed)
    }
    # A dependency cycle that nothing else requires has no root, so its first package becomes one.
    reached: set[str] = set()
    for key in (*roots, *sorted(key for key in graph if graph[key] and _is_in_cycle(key, graph))):
        if key not in reached:
            roots.add(key)
            reached |= {key, *_reached_from(key, graph)}
    return roots


def is_a_freeze(packages: Mapping[str, Package], own: Set[str]) -> bool:
    """Return whether the packages look like the output of `pip freeze`.

    That output has no marker, but nobody pins a framework's dependencies (`own`) by hand.
    """
    is_pinned = all(one.version or not one.versions for one in packages.values())
    return is_pinned and bool(own) and len(own & packages.keys()) >= 0.7 * len(own)


def _names(requirements: Iterable[Requirement]) -> list[str]:
    return [package_name(requirement.name) for requirement in requirements]


def _is_in_cycle(key: str, graph: Mapping[str, list[str]]) -> bool:
    return key in _reached_from(key, graph)


def _reached_from(key: str, graph: Mapping[str, list[str]]) -> set[str]:
    reached, pending = set[str](), [key]
    while pending:
        new = set(graph.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached
