"""Resolves the framework build, CUDA version and GPUs of a stack's `cuda` section."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement

from stackbuild.facts.cuda import CudaBuild, CudaFramework, Toolkit
from stackbuild.facts.gpus import Gpu, find_gpu
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts
from stackbuild.platforms import PLATFORMS
from stackbuild.stack.accelerator_sections import Cuda
from stackbuild.stack.model import Stack
from stackbuild.versions import fields, tagged_cuda


@dataclass(frozen=True)
class CudaConfig:
    """A stack's `cuda` section, with defaults filled in from the compatibility data."""

    pins: Cuda
    framework: CudaFramework
    # None if neither the stack nor the compatibility data gives one. The wheel then decides.
    version: str | None
    # All builds of this release of the framework, and the chosen one.
    builds: tuple[CudaBuild, ...]
    build: CudaBuild | None
    # The entries of `cuda.gpus` that there is data for, by their index in that list.
    gpus: dict[int, Gpu]


def cuda_config(stack: Stack, facts: Facts) -> CudaConfig | None:
    """Resolve a stack's `cuda` section.

    Returns None if the stack has no such section, or its framework has no CUDA support.
    """
    name = stack.framework.name
    framework = next((fact for fact in facts.cuda_frameworks if fact.name == name), None)
    if stack.framework.is_none:
        framework = CudaFramework(name=name, platforms=tuple(map(str, PLATFORMS)), source="")
    if stack.cuda is None or framework is None:
        return None
    rows = [row for row in facts.cuda_builds if row.is_about(name, stack.framework.version)]
    first_for_cuda = {row.cuda: row for row in reversed(rows)}
    builds = tuple(sorted(first_for_cuda.values(), key=lambda row: fields(row.cuda)))
    usual = [row for row in builds if row.default_on] or builds
    typed = stack.cuda.version or tagged_cuda(stack.framework.version)
    version = typed or (usual[-1].cuda if usual else None)
    gpus = known_gpus_of(stack.cuda, facts)
    build = first_for_cuda.get(version or "")
    return CudaConfig(
        pins=stack.cuda,
        framework=framework,
        version=version,
        builds=builds,
        build=build,
        gpus=gpus,
    )


def known_gpus_of(pins: Cuda, facts: Facts) -> dict[int, Gpu]:
    """Return the entries of `cuda.gpus` that there is data for, by their index in that list."""
    found = (find_gpu(facts.cards, text) for text in pins.gpus)
    return {index: gpu for index, gpu in enumerate(found) if gpu}


def toolkit_of(facts: Facts, version: str | None) -> Toolkit | None:
    return next((fact for fact in facts.cuda_toolkits if fact.version == version), None)


def cuda_range_of(versions: Mapping[str, str], facts: Facts) -> str:
    """Return the CUDA versions that packages of these versions are known to need, as a range."""
    rows = (row for row in facts.bounds if row.other == "cuda" and row.package in versions)
    needs = (row.needs for row in rows if row.is_about(row.package, versions[row.package]))
    return ",".join(str(Requirement(text).specifier) for text in needs)


def cuda_needed_by(versions: Mapping[str, str], facts: Facts) -> str | None:
    """Return the newest CUDA that these packages can use, or None if none of them says."""
    allowed = cuda_range_of(versions, facts)
    fitting = (one.version for one in facts.cuda_toolkits if within(one.version, allowed))
    return max(fitting, key=fields, default=None) if allowed else None
