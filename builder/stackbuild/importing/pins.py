"""Writes packages.pip: the top-level packages, without the pins that are known to break."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from stackbuild.check.context import StackContext
from stackbuild.check.needs import applying, contradicts, versions_in
from stackbuild.facts.linking import matches
from stackbuild.facts.tables import Facts, Need
from stackbuild.findings import Finding, note, warning
from stackbuild.importing.environment import Environment, Package, not_carried, some
from stackbuild.importing.names import NOT_ON_THE_INDEX, RENAMED
from stackbuild.importing.selection import is_a_freeze, should_omit, top_level
from stackbuild.stack.model import Stack
from stackbuild.stack.python_sections import Packages
from stackbuild.stack.yaml_reader import Document


def pip_entries(
    stack: Stack,
    own: list[str],
    packages: Mapping[str, Package],
    environment: Environment,
    facts: Facts,
    directory: Path,
) -> tuple[dict[str, str], list[Finding]]:
    """Return the entries of packages.pip, mapped to their places in the source, and findings.

    `own` lists the names of the framework's distributions.
    """
    framework = next((name for name in own if name in packages), stack.framework.name)
    dependencies = set(facts.framework(stack.framework.name).dependencies)
    is_complete = environment.is_complete or is_a_freeze(packages, dependencies)
    key = "torch" if framework == "pytorch" else framework
    roots = top_level(packages, key, dependencies, is_complete)
    roots |= {name for name, package in packages.items() if package.is_referred}
    wheels = {name: package.version for name, package in packages.items() if package.version}
    needs = [
        n
        for n in applying(
            facts.needs,
            stack,
            versions_in(StackContext(stack, facts, Document("the source")), wheels),
        )
        if n.constrain
    ]
    add_ons = (row.add_on for row in facts.cuda_frameworks if row.name == stack.framework.name)
    provided = [pattern for add_on in add_ons if add_on for pattern in add_on.wheels]
    roots = {key for key in roots if not matches(key, provided) or packages[key].archive}
    entries: dict[str, str] = {}
    findings: list[Finding] = []
    unpinned = []
    for key, package in packages.items():
        if key in own:
            continue
        is_kept = key in roots and not should_omit(package, is_complete)
        if need := next((n for n in needs if _breaks(package, n)), None):
            findings.append(_broken(package, need, stack, facts))
            bound = str(Requirement(str(need.constrain)).specifier)
            package = replace(package, versions=bound, archive="", problem=None)
        elif not is_kept:
            unpinned.append(package.name)
        if not is_kept:
            continue
        if package.problem:
            findings.append(
                not_carried(package.name or "a package", *package.problem, package.where)
            )
        elif entry := _entry(_loosened(package, needs, facts, findings), directory, findings):
            entries[entry] = package.where
    numpy = packages.get("numpy")
    is_bound = any(str(need.constrain).startswith("numpy") for need in needs)
    if (
        entries
        and numpy
        and "numpy" in unpinned
        and numpy.versions.startswith("==1.")
        and not is_bound
    ):
        # Packages that were built for numpy 1 seldom say so.
        entries["numpy<2"] = numpy.where
        unpinned.remove("numpy")
    is_changed = any(_breaks(package, need) for package in packages.values() for need in needs)
    if is_changed and any("==" in entry for entry in entries):
        message = "the other pins were chosen without these bounds, and may conflict with them"
        fix = "if `build` reports `unresolvable`, unpin the package that it names"
        findings.append(note("assumed", message, fix, environment.source))
    if unpinned:
        message = f"the lock chooses dependencies and what stackbuild provides: {some(unpinned)}"
        fix = "to keep the version of one of them, add it to packages.pip"
        findings.append(note("not-carried", message, fix, environment.source))
    return dict(sorted(entries.items())), findings


def _breaks(package: Package, need: Need) -> bool:
    return bool(package.versions) and contradicts(
        Requirement(f"{package.name}{package.versions}"), str(need.constrain)
    )


def _broken(package: Package, need: Need, stack: Stack, facts: Facts) -> Finding:
    needer = facts.title(stack.framework) if need.package == stack.framework.name else need.package
    message = f"{package} is not compatible with {needer}, so the image gets {need.constrain}"
    return warning("pin-changed", message, "", package.where, f"The reason: {need.why}.")


def _loosened(
    package: Package, needs: list[Need], facts: Facts, findings: list[Finding]
) -> Package:
    """Return `package` with its pin removed or relaxed, if the pin could not be resolved."""
    if package.archive:
        return package
    for need in needs:
        if wanted := next(
            (r for r in package.requires if contradicts(r, str(need.constrain))), None
        ):
            message = f"{package} needs {wanted.name}{wanted.specifier}, but the image gets "
            message += f"{need.constrain}, so the lock chooses its version"
            findings.append(warning("pin-changed", message, "", package.where))
            return replace(package, versions="")
    if not package.version or not Version(package.version).local:
        return package
    public = replace(package, versions=f"=={Version(package.version).public}")
    if not any(package.name in row.companions for row in facts.cuda_frameworks):
        message = f"{package} is a build that is not on the index, so the stack asks for {public}"
        fix = "to keep exactly that build, add its wheel to packages.pip"
        findings.append(warning("pin-changed", message, fix, package.where))
    return public


def _entry(package: Package, directory: Path, findings: list[Finding]) -> str | None:
    if package.name in RENAMED and not package.archive:
        message = f"{package.name} is replaced by {RENAMED[package.name]}, the name on the index"
        findings.append(warning("pin-changed", message, "", package.where))
        package = replace(package, name=RENAMED[package.name], versions="")
    entry = str(package)
    if NOT_ON_THE_INDEX.match(package.name) and not package.archive:
        why, fix = (
            "the index does not have that project under this name",
            "add its wheel to packages.pip",
        )
        findings.append(not_carried(package.name, why, fix, package.where))
        return None
    if "://" in package.archive:
        named = f"{replace(package, versions='')} @ " if package.name else ""
        entry = named + package.archive
    elif package.archive:
        entry = os.path.join(".", os.path.relpath(package.archive, directory.resolve()))
    try:
        return Packages(pip=(entry,)).pip[0]
    except ValueError:
        why, fix = "it is not a valid entry of packages.pip", "add its wheel to packages.pip"
        findings.append(not_carried(package.name or "a package", why, fix, package.where))
        return None
