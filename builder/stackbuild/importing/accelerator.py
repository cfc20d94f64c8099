"""Infers the device of an environment, and the stack's `cuda` or `ascend` key for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from stackbuild.accelerators.ascend.config import TORCH_NPU, find_cann
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts, FrameworkFact
from stackbuild.importing.environment import Clue, Environment, Package
from stackbuild.importing.framework import cuda_range_for
from stackbuild.importing.names import FOR_CUDA
from stackbuild.stack.accelerator_sections import Ascend
from stackbuild.versions import fields, meets_pin, shortened, tagged_cuda

# Most wheels that name no CUDA version are built for this one.
_USUAL_CUDA = "==12.*"


def clues_for(
    framework: FrameworkFact,
    version: str,
    own: Package,
    packages: Mapping[str, Package],
    environment: Environment,
    facts: Facts,
) -> list[Clue]:
    """Return the clues to the device, the strongest first. `own` is the framework's package."""
    supplies = [
        row
        for row in facts.supplies
        if row.device and row.distribution and row.is_about(framework.name, version)
    ]
    clues = [
        Clue(str(row.device), None, own.name) for row in supplies if row.distribution == own.name
    ]
    possible = set(framework.devices)
    if not clues and own.where:
        # The plain distribution does not support a device that has its own distribution.
        possible -= {row.device for row in supplies if not row.beside}
    if framework.name == "torch" and TORCH_NPU in packages:
        clues.append(Clue("ascend", None, TORCH_NPU))
    elif framework.name == "torch":
        possible.discard("ascend")
    companions = [
        n for row in facts.cuda_frameworks if row.name == framework.name for n in row.companions
    ]
    for package in (own, *(packages[name] for name in companions if name in packages)):
        if cuda := tagged_cuda(package.versions):
            clues.append(Clue("cuda", cuda, str(package)))
        elif "+cpu" in package.versions:
            clues.append(Clue("cpu", None, str(package)))
    clues += _add_ons(framework, version, own, packages, facts)
    clues += [c for c in environment.clues if c.package in (own.name, framework.distribution)]
    clues += [Clue("ascend", None, name) for name in ("te", "topi", "hccl") if name in packages]
    clues += [clue for clue in environment.clues if clue.package is None]
    # If torch is installed, NVIDIA's wheels belong to it, and say nothing about another framework.
    if framework.name == "torch" or "torch" not in packages:
        clues += _cuda_wheels(packages)
    return [clue for clue in clues if clue.device in possible]


def cuda_key(
    clues: list[Clue],
    framework: Mapping[str, str],
    packages: Mapping[str, Package],
    environment: Environment,
    facts: Facts,
) -> dict[str, Any]:
    """Return the stack's `cuda` key. cuDNN and NCCL are pinned only if not the build's own."""
    builds = [b for b in facts.cuda_builds if b.is_about(framework["name"], framework["version"])]
    usual = [build.cuda for build in builds if build.default_on]
    reported = [clue.version for clue in clues if clue.device == "cuda" and clue.version]
    if not (version := next(iter(reported + usual), None)):
        return {}
    key, build = {"version": version}, next((b for b in builds if b.cuda == version), None)
    if not build:
        return key
    for library, own in {"cudnn": build.cudnn, "nccl": build.nccl}.items():
        wheel = packages.get(f"nvidia-{library}-cu{shortened(version, 1)}")
        found = shortened(wheel.version, 3) if wheel and wheel.version else None
        # torch's wheels do not load conda's cuDNN and NCCL.
        found = found or (
            environment.libraries.get(library) if framework["name"] != "torch" else None
        )
        if found and own and not meets_pin(own, found):
            key[library] = found
    return key


def guessed_cuda(packages: Mapping[str, Package], facts: Facts) -> str:
    """Return the newest CUDA that the packages can use. If they do not say, that is of CUDA 12."""
    allowed = cuda_range_for(packages, facts) or _USUAL_CUDA
    known = [toolkit.version for toolkit in facts.cuda_toolkits]
    fitting = [one for one in known if within(one, allowed)] or known
    return max(fitting, key=fields)


def ascend_key(clues: list[Clue], environment: Environment, facts: Facts) -> dict[str, Any]:
    """Return the stack's `ascend` key, with the CANN version and the chip if they are known."""
    reported = next(
        (clue.version for clue in clues if clue.device == "ascend" and clue.version), None
    )
    key = {}
    for name, text in {"cann": reported, "chip": environment.chip}.items():
        try:
            key[name] = getattr(Ascend.model_validate({name: text}), name)
        except ValueError:
            continue
    if cann := key.get("cann"):
        # The compatibility data does not list every pre-release of the community edition.
        fact = find_cann(facts, cann) or find_cann(facts, re.sub(r"\.(alpha|beta).*", "", cann))
        key["cann"] = fact.name if fact else cann
    return {name: value for name, value in key.items() if value}


def _add_ons(
    framework: FrameworkFact,
    version: str,
    own: Package,
    packages: Mapping[str, Package],
    facts: Facts,
) -> Iterator[Clue]:
    """Yield clues from the framework's CUDA plugin wheel, or from an extra such as [cuda12]."""
    add_on = next((row.add_on for row in facts.cuda_frameworks if row.name == framework.name), None)
    if add_on is None:
        return
    extras = [one for one in own.extras if one.startswith("cuda") or one == add_on.extra]
    for build in (row for row in facts.cuda_builds if row.is_about(framework.name, version)):
        # TensorFlow is its own add-on, and its name says nothing about the device.
        if (name := add_on.name_for(build.cuda)) in packages and name != framework.distribution:
            yield Clue("cuda", build.cuda, name)
        elif any(extra.startswith(f"cuda{shortened(build.cuda, 1)}") for extra in extras):
            yield Clue("cuda", build.cuda, str(own))
    if extras:
        yield Clue("cuda", None, str(own))


def _cuda_wheels(packages: Mapping[str, Package]) -> Iterator[Clue]:
    for name, package in packages.items():
        if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?|cuda-toolkit", name):
            yield Clue("cuda", shortened(package.version, 2) if package.version else None, name)
    for name in packages:
        if name.startswith(("nvidia-cudnn", "nvidia-cublas")) or FOR_CUDA.match(name):
            yield Clue("cuda", None, name)
