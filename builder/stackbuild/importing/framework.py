"""Infers the framework, its version, and a Python version for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.accelerators.ascend.config import TORCH_NPU, torch_npu_builds
from stackbuild.facts.rows import within
from stackbuild.facts.secondary import is_secondary
from stackbuild.facts.tables import Facts, FrameworkFact
from stackbuild.importing.environment import Environment, Package
from stackbuild.versions import shortened, tagged_cuda, with_three_fields

PYTHONS = tuple(f"3.{minor}" for minor in range(7, 20))


def distributions_of(framework: FrameworkFact, facts: Facts) -> list[str]:
    """Return the names of the framework's distributions.

    Device-specific ones come first, since they are installed over the plain one.
    """
    supplied = (row.distribution for row in facts.supplies if row.package == framework.name)
    return [*dict.fromkeys([*filter(None, supplied), framework.distribution, *framework.aliases])]


def frameworks_in(environment: Environment, facts: Facts) -> list[FrameworkFact]:
    """Return the frameworks in the environment, the most likely first.

    Among those that are present, the one with the most libraries wins, then a requested one.
    """
    # A project's lock also has the framework that only its dependencies require.
    locked = (one for one in environment.constraints if environment.has_lock and one.version)
    present = {package.name: package for package in (*locked, *environment.packages)}
    ranked = []
    for framework in facts.frameworks:
        own = [present[name] for name in distributions_of(framework, facts) if name in present]
        libraries = {row.package for row in facts.pairings if row.framework == framework.name}
        libraries |= {TORCH_NPU} if framework.name == "torch" else set()
        count = len(libraries & present.keys())
        if own or count:
            is_requested = any(one.is_requested for one in own)
            rank = not own, -count, not is_requested, is_secondary(framework.name, facts)
            ranked.append((rank, framework))
    return [framework for _, framework in sorted(ranked, key=lambda pair: pair[0])]


def release_of(version: str) -> str:
    """Return `version` without its build suffix.

    Examples are +cu121, Paddle's .post118, and the a0+hash of nightly and NVIDIA builds.
    """
    parsed = Version(version)
    if parsed.is_devrelease or (parsed.local and parsed.pre and parsed.pre[0] == "a"):
        return parsed.base_version
    text = re.sub(r"\.post\d+$", "", parsed.public) if tagged_cuda(parsed.public) else parsed.public
    return with_three_fields(text)


def likeliest_release(
    framework: FrameworkFact,
    versions: str,
    packages: Mapping[str, Package],
    environment: Environment,
    python: str | None,
    facts: Facts,
) -> str | None:
    """Return the known release in `versions` that best fits the rest of the environment.

    If several fit equally well, the newest is chosen.
    """
    name = framework.name
    pairings = [row for row in facts.pairings if row.framework == name]
    cudas = {clue.version for clue in environment.clues if clue.device == "cuda" and clue.version}
    needed = cuda_range_for(packages, facts)
    extras = [one for one in packages.get(name, Package(name)).extras if one.startswith("cuda")]

    def fits(version: str) -> Iterator[bool]:
        release = facts.release(name, version)
        yield not python or bool(release and within(python, release.python))
        npu = packages.get(TORCH_NPU) if name == "torch" else None
        yield not (npu and npu.version) or Version(npu.version or "0").base_version == version
        builds = (build for cann in facts.cann for build in torch_npu_builds(cann, version))
        yield bool(npu and any(within(build, npu.versions) for build in builds))
        yield all(
            any(
                within(version, row.needs)
                and not (SpecifierSet(row.versions) & _public(packages[library])).is_unsatisfiable()
                for row in pairings
                if row.package == library
            )
            for library in {row.package for row in pairings} & packages.keys()
        )
        yield any(row.cuda in cudas and row.is_about(name, version) for row in facts.cuda_builds)
        # A release can be on the index before its plugin for an extra such as jax[cuda13] is.
        yield not extras or any(
            row.is_about(name, version) and _is_extra_for(extra, row.cuda)
            for row in facts.cuda_builds
            for extra in extras
        )
        usual = (
            row.cuda for row in facts.cuda_builds if row.default_on and row.is_about(name, version)
        )
        yield not needed or any(within(cuda, needed) for cuda in usual)

    ranges = [row.versions for row in facts.releases if row.package == name]
    bounds = (b for text in (*ranges, *(row.needs for row in pairings)) for b in SpecifierSet(text))
    named = {b.version.removesuffix(".*") for b in bounds if b.operator in ("==", "<=", ">=")}
    known = [v for v in map(with_three_fields, named) if not Version(v).is_prerelease]
    known = [v for v in known if facts.release(name, v) and within(v, versions)]
    return max(known, key=lambda version: (*fits(version), Version(version)), default=None)


def cuda_range_for(packages: Mapping[str, Package], facts: Facts) -> str:
    """Return the CUDA versions that the newest allowed releases of the packages need."""
    ranges: dict[str, str] = {}
    for row in (row for row in facts.bounds if row.other == "cuda" and row.package in packages):
        if not (SpecifierSet(row.versions) & _public(packages[row.package])).is_unsatisfiable():
            ranges.setdefault(row.package, str(Requirement(row.needs).specifier))
    return ",".join(ranges.values())


def likeliest_python(supported: str, wanted: str) -> str:
    """Return a Python version in the range `supported`, and if possible in the range `wanted`.

    The target is one version below the newest supported one, limited to 3.9 to 3.12, because most
    packages of that time had wheels for it.
    """
    fitting = [series for series in PYTHONS if within(series, supported)] or list(PYTHONS)
    target = min(max(PYTHONS.index(fitting[-1]) - 1, PYTHONS.index("3.9")), PYTHONS.index("3.12"))
    fitting = [series for series in fitting if within(series, wanted)] or fitting
    return min(fitting, key=lambda series: abs(PYTHONS.index(series) - target))


def _is_extra_for(extra: str, cuda: str) -> bool:
    return extra == "cuda" or extra.startswith(f"cuda{shortened(cuda, 1)}")


def _public(package: Package) -> str:
    return f"=={Version(package.version).public}" if package.version else package.versions
