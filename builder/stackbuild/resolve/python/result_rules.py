"""The rules that judge the resolved packages, which `check` cannot know from the stack's text."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator, Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.check.checked import CheckedStack
from stackbuild.check.cpu_build import with_cpu_index
from stackbuild.check.needs import distribution_of
from stackbuild.facts.rows import either, mismatch, within
from stackbuild.fileio import human_size
from stackbuild.findings import Finding, note, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.python_target import Target
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.resolve.cuda.built_for import built_for
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.python_sections import CPU_SUFFIX
from stackbuild.stack.values import package_name

_EXTRA = re.compile(r"""(?:Provides-Extra: *|extra *== *["'])([\w.-]+)""")


def libraries_fit(checked: CheckedStack, versions: Mapping[str, str]) -> Iterator[Finding]:
    """Report each resolved library that is made for another release of the framework."""
    framework, facts = checked.stack.framework, checked.facts
    if not facts.release(framework.name, framework.version):
        return
    pairings = [row for row in facts.pairings if row.framework == framework.name]
    fitting = [row for row in pairings if within(framework.version, row.needs)]
    for name, version in versions.items():
        rows = [row for row in pairings if row.is_about(name, version)]
        if not rows or any(row in fitting for row in rows):
            continue
        row, pins = rows[0], checked.stack.packages.requirements(name)
        # `check` has already reported a pin that allows only such releases.
        if any(pin.specifier.is_subset(SpecifierSet(row.versions)) for _, pin in pins):
            continue
        message = f"{name} resolves to {version}, which is made for {framework.name}{row.needs}, "
        message += f"but this stack has {facts.title(framework)}"
        fix = f"set framework.version to {row.needs}"
        if others := either(name + one.versions for one in fitting if one.package == name):
            fix += f", or ask for {others}"
        yield mismatch(row.confirmed, "library-mismatch", message, fix, checked.where_package(name))


def needless_nvidia_wheels(
    checked: CheckedStack, contents: Mapping[str, WheelContents], markers: Mapping[str, str]
) -> Iterator[Finding]:
    """Warn if a package other than the framework brings NVIDIA's libraries to a non-CUDA image."""
    if checked.stack.device == "cuda":
        return
    named = [package_name(one.name) for _, one in checked.stack.packages.requirements()]
    of_framework = _chains(distribution_of(checked), contents, markers)
    wheels = [
        name
        for name, wheel in contents.items()
        if name.startswith("nvidia-") and name not in named and name not in of_framework
        if any(".so" in path for path in wheel.files)
    ]
    if not wheels:
        return
    routes = (_chains(name, contents, markers) for name in named)
    chain = next((route[name] for route in routes for name in wheels if name in route), ())
    count = f"{len(wheels)} wheels" if len(wheels) > 1 else "a wheel"
    cause = chain[0] if chain else "a dependency"
    message = f"{cause} brings {count} of NVIDIA's libraries into an image without CUDA"
    requirer = next((name for name in reversed(chain) if name not in wheels), "that dependency")
    fix = f"use a release of {cause} that does not need them, "
    fix += f"or add the path or URL of a CPU build of {requirer} to packages.pip"
    lines = [" requires ".join(chain), f"The wheels: {', '.join(wheels)}"]
    where = checked.where_package(cause)
    yield warning("nvidia-wheels", message, fix, where, "\n".join(filter(None, lines)))


def size_of_cuda_build(
    checked: CheckedStack,
    wheels: Collection[LockedFile],
    contents: Mapping[str, WheelContents],
    target: Target,
) -> Iterator[Finding]:
    """Note what the default index's CUDA build of the framework costs a stack without `cuda`."""
    framework = checked.stack.framework
    row = with_cpu_index(checked.facts, framework.name)
    own = next((wheel for wheel in wheels if wheel.name == framework.name), None)
    if not row or not own or own.source != "pypi" or checked.stack.device != "cpu":
        return
    if not built_for(own.version, contents[own.name], row, target.markers).cuda:
        return
    required = _chains(own.name, contents, target.markers)
    for_cuda = {name for name in required if name.startswith(("nvidia-", "cuda-", "triton"))}
    size = sum(wheel.size or 0 for wheel in wheels if wheel.name in {own.name, *for_cuda})
    message = f"the stack has no `cuda`, but {own.name} {own.version} for {target.platform} "
    message += f"is a CUDA build, which takes {human_size(size)} with NVIDIA's libraries"
    cpu_build = Version(own.version).public + CPU_SUFFIX
    fix = f"for the much smaller CPU build, write `framework: {{name: {framework.name}, "
    fix += f"version: {cpu_build}}}`; to use GPUs, add `cuda`"
    yield note("nvidia-wheels", message, fix, checked.where("framework"))


def misspelt_names(
    checked: CheckedStack, versions: Mapping[str, str], metadata: Mapping[str, str]
) -> Iterator[Finding]:
    """Report extras that their packages lack, and overrides and excludes that look misspelt.

    `metadata` has the text in which each package lists its extras.
    """
    stack = checked.stack
    for index, requirement in stack.packages.requirements():
        name = package_name(requirement.name)
        known = set(map(package_name, _EXTRA.findall(metadata.get(name, ""))))
        for extra in sorted(set(map(package_name, requirement.extras)) - known):
            if name in metadata:
                message = f"{name} {versions[name]} has no extra {extra}, so that installs nothing"
                fix = f"use one of: {', '.join(sorted(known))}" if known else "remove it"
                yield warning("unknown-name", message, fix, checked.where("packages", "pip", index))
    for key, texts in {"overrides": stack.overrides, "excludes": stack.excludes}.items():
        for index, name in enumerate(map(project_of, texts)):
            similar = difflib.get_close_matches(name, versions, n=1, cutoff=0.85)
            if similar and name not in versions:
                message = f"`{key}` names {name}, and the lock has {similar[0]}"
                yield note("unknown-name", message, "check the spelling", checked.where(key, index))


def _chains(
    start: str, contents: Mapping[str, WheelContents], markers: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """Map each package that `start` requires, directly or not, to the shortest chain to it."""
    chains: dict[str, tuple[str, ...]] = {start: (start,)}
    queue = [(start, "")]
    for name, extra in queue:
        for requirement in contents[name].requirements(markers, extra) if name in contents else ():
            required = package_name(requirement.name)
            chains.setdefault(required, (*chains[name], required))
            steps = [(required, one) for one in ("", *sorted(requirement.extras))]
            queue += [step for step in steps if step not in queue]
    return chains
