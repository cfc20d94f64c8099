"""Derives `releases` rows from the wheels' tags, and `pairings` rows from their requirements."""

from __future__ import annotations

import re

from packaging.utils import canonicalize_name
from packaging.version import Version

from derive_tables.index import Index, NotDerivable, Wheel, markers_of
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts, FrameworkFact, Pairing, Release
from stackbuild.platforms import PLATFORMS

SOURCE = "the published wheels"
# Every framework has wheels for this platform. The Python and glibc of a row are its.
MAIN_PLATFORM = next(platform for platform in PLATFORMS if platform.arch == "amd64")

# For a framework that is pure Python: the wheel with its binaries, which sets the limits.
_BINARY_PART = {"jax": "jaxlib"}
_OLDEST_PYTHON_MINOR = 7
# manylinux2014 and older tags need at most this glibc, which every base has.
_COMMON_GLIBC_MINOR = 17


def projects_of(facts: Facts, name: str) -> list[str]:
    """Return the name of a framework's wheel, and then that of its CUDA wheel if there is one."""
    supplies = (row for row in facts.supplies if (row.package, row.device) == (name, "cuda"))
    return [facts.framework(name).distribution, *filter(None, (r.distribution for r in supplies))]


def release_row(index: Index, facts: Facts, name: str, version: Version) -> Release | None:
    """Return the row of one release of a framework, or None if it has no wheels for Linux."""
    # The index keeps some of Paddle's old releases only under the name of their CUDA wheel.
    projects = projects_of(facts, name)
    own = [wheel for one in projects for wheel in index.wheels(one, version, MAIN_PLATFORM)]
    if not own:
        return None
    part = _BINARY_PART.get(name)
    binaries = _required_wheels(index, own[0], part) if part else own
    minors = {minor for wheel in binaries for minor in _python_minors(wheel)}
    minors = {minor for minor in minors if any(_accepts(wheel, minor) for wheel in own)}
    if not minors:
        raise NotDerivable("the tags of its wheels name no Python version")
    gaps = "".join(f",!=3.{n}.*" for n in range(min(minors), max(minors)) if n not in minors)
    glibc = min(map(_glibc_minor, binaries))
    return Release(
        package=name,
        versions=f"=={version}",
        python=f">=3.{min(minors)},<3.{max(minors) + 1}{gaps}",
        glibc=f">=2.{glibc}" if glibc > _COMMON_GLIBC_MINOR else "",
        source=SOURCE,
    )


def pairing_row(
    index: Index, framework: FrameworkFact, library: str, version: Version
) -> Pairing | None:
    """Return the row of a library's release, or None if it accepts any framework version."""
    wheel = index.wheel(library, version, MAIN_PLATFORM)
    needs = wheel and _required_range(index, wheel, framework.distribution)
    if not needs:
        return None
    return Pairing(
        package=library,
        versions=f"=={version}",
        framework=framework.name,
        needs=needs,
        source=SOURCE,
    )


def _required_range(index: Index, wheel: Wheel, project: str) -> str:
    requirements = index.contents(wheel).requirements(markers_of(MAIN_PLATFORM))
    ranges = (str(one.specifier) for one in requirements if canonicalize_name(one.name) == project)
    return ",".join(filter(None, ranges))


def _required_wheels(index: Index, wheel: Wheel, project: str) -> list[Wheel]:
    """Return the wheels of the newest release of `project` that `wheel` accepts."""
    if same_version := index.wheels(project, wheel.version, MAIN_PLATFORM):
        return same_version
    needs = _required_range(index, wheel, project)
    accepted = [version for version in index.releases(project) if within(str(version), needs)]
    if not (needs and accepted):
        raise NotDerivable(f"the index has no {project} for it")
    return index.wheels(project, accepted[-1], MAIN_PLATFORM)


def _python_minors(wheel: Wheel) -> set[int]:
    # A wheel for the stable ABI has no upper limit, and so does not say what a row needs.
    matches = (re.fullmatch(r"cp3(\d+)m?", tag.abi) for tag in wheel.tags)
    minors = (int(match[1]) for match in matches if match)
    return {minor for minor in minors if minor >= _OLDEST_PYTHON_MINOR and _accepts(wheel, minor)}


def _accepts(wheel: Wheel, minor: int) -> bool:
    """Return whether Requires-Python accepts the late patch releases of a Python version."""
    return within(f"3.{minor}.99", wheel.entry.requires_python or "")


def _glibc_minor(wheel: Wheel) -> int:
    matches = (re.match(r"manylinux_2_(\d+)_", tag.platform) for tag in wheel.tags)
    return min(int(match[1]) if match else _COMMON_GLIBC_MINOR for match in matches)
