"""Reports the stack's packages for which the resolver fell back on a much older release."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import distribution_of
from stackbuild.findings import Finding, note, warning
from stackbuild.resolve.python.releases import IndexRelease
from stackbuild.stack.pip_entries import project_of


def held_back(
    checked: CheckedStack,
    chosen: Mapping[str, str],
    constraints: Sequence[str],
    releases: Callable[[str], Mapping[Version, IndexRelease]],
    why_not: Callable[[str], str],
) -> Iterator[Finding]:
    """Report each named package in `chosen` that is of an older series than the stack allows.

    This is a warning if most of the allowed releases are newer, and otherwise a note. `why_not`
    says why a requirement cannot be added to the resolution.
    """
    named = [requirement for _, requirement in checked.stack.packages.requirements()]
    fixed = {distribution_of(checked), *map(project_of, checked.stack.overrides)}
    limits = [*named, *map(Requirement, constraints)]
    for name in dict.fromkeys(project_of(one.name) for one in named):
        if name not in chosen or name in fixed:
            continue
        texts = (str(one.specifier) for one in limits if project_of(one.name) == name)
        allowed, version = SpecifierSet(",".join(texts)), Version(chosen[name])
        candidates = [
            one
            for one, release in releases(name).items()
            if release.fits_python or (release.sdist and not release.has_wheels)
            if one in allowed and not one.is_prerelease and not one.local
        ]
        newer = [one for one in candidates if one > version]
        if not newer or _series(max(newer)) == _series(version):
            continue
        newest = max(newer)
        message = f"{name} resolves to {version}, although the index has {newest}"
        fix = f"ask for {name}>{version} to see what a later release needs, "
        fix += f"or for {name}=={version} to accept this one"
        where, detail = checked.where_package(name), why_not(f"{name}=={newest}")
        is_far_behind = 2 * len(newer) > len(candidates)
        yield (warning if is_far_behind else note)("held-back", message, fix, where, detail)


def _series(version: Version) -> tuple[int, ...]:
    """Return the major version, together with the minor one before 1.0."""
    return (version.major,) if version.major else (0, version.minor)
