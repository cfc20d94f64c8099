"""Works out as much of a stack's framework as its own text tells. Locking decides the rest."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.facts.secondary import is_secondary
from stackbuild.facts.tables import Facts
from stackbuild.stack.file import StackFile
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.python_sections import CPU_SUFFIX, Framework
from stackbuild.versions import with_three_fields


def frameworks_among(packages: Iterable[str], facts: Facts, device: str) -> list[str]:
    """Return the frameworks among these packages, in order, but first those for `device`."""
    wheels = list(packages)
    found = dict.fromkeys(filter(None, map(facts.framework_of, wheels)))
    primary = [name for name in found if not is_secondary(name, facts)]
    # Choosing it for a wheel such as tensorflow-cpu would add the plain wheel beside that one.
    secondary = [name for name in found if facts.framework(name).distribution in wheels]
    return sorted(
        primary or secondary, key=lambda name: device not in facts.framework(name).devices
    )


def with_declared_framework(file: StackFile, facts: Facts, included: Collection[int]) -> StackFile:
    """Return the file with the framework's name and version taken from its packages, if needed.

    `included` has the indexes of the entries of packages.pip that come from other files. Those that
    name the framework get the name of its wheel for the stack's device, such as mindspore-gpu.
    """
    stack, framework = file.stack, file.stack.framework
    named = [(n, one) for n, one in stack.packages.requirements() if not one.url]
    if framework.is_none:
        found = frameworks_among((project_of(one.name) for _, one in named), facts, stack.device)
        if not found or is_secondary(found[0], facts):
            return file
        framework = Framework(name=found[0])
    is_given = file.stack.framework.is_exact

    def is_framework(requirement: Requirement) -> bool:
        return facts.framework_of(project_of(requirement.name)) == framework.name

    if not is_given:
        overrides = list(filter(is_framework, map(Requirement, stack.overrides)))
        pins = overrides or [one for one in stack.pins() if is_framework(one)]
        framework = _narrowed(framework, [one.specifier for one in pins])
    pip, places = list(stack.packages.pip), dict(file.document.places)
    distribution = facts.distribution(stack.with_framework(framework))
    for index, requirement in named:
        if is_framework(requirement) and (index in included or not is_given):
            requirement.name = distribution
            # The stack's `cuda` key takes the place of an extra such as jax[cuda12].
            requirement.extras = {one for one in requirement.extras if not one.startswith("cuda")}
            if not is_given:
                requirement.specifier = SpecifierSet()
                places.setdefault(("framework", "version"), file.where("packages", "pip", index))
            pip[index] = str(requirement)
    packages = stack.packages.model_copy(update={"pip": tuple(pip)})
    return replace(
        file,
        stack=stack.model_copy(update={"framework": framework, "packages": packages}),
        document=replace(file.document, places=places),
    )


def _narrowed(framework: Framework, pins: list[SpecifierSet]) -> Framework:
    allowed = SpecifierSet(",".join(map(str, (framework.specifier, *pins))))
    exact = [one.version for one in allowed if one.operator == "==" and "*" not in one.version]
    # Of 2.7.1 and 2.7.1+cpu, the second says more.
    version = max(exact, key=len, default=None)
    if version and allowed.contains(version, prereleases=True):
        version = with_three_fields(version)
    else:
        version = str(allowed)
    # A pin that names its own build is more specific than the range.
    suffix = CPU_SUFFIX if framework.is_cpu_build and "+" not in version else ""
    return Framework(name=framework.name, version=version + suffix)
