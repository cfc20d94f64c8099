"""The rules of `check` for CUDA stacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from stackbuild.accelerators.cuda.config import CudaConfig
from stackbuild.accelerators.cuda.host_rules import HostRules
from stackbuild.accelerators.cuda.library_rules import (
    judge_library_pins,
    known_libraries,
    library_pins,
)
from stackbuild.facts.flaws import flaws_of
from stackbuild.facts.rows import either
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding, error, has_errors, note, warning
from stackbuild.platforms import host_platform, parse_platform
from stackbuild.versions import fields, is_older, meets_pin, shortened, tagged_cuda

FIRST_WITH_NVCC = "12.0"


def check_cuda(context: RuleContext, config: CudaConfig) -> Iterator[Finding]:
    """Report the pins of a CUDA stack that are not compatible with each other or its hosts."""
    # For `doctor`, the pins have the host's GPUs and driver.
    stack = context.stack.model_copy(update={"cuda": config.pins})
    context = replace(context, stack=stack)
    yield from suffixes_agree(context, config)
    release = context.facts.title(stack.framework)
    if unbuilt := list(_build_exists(context, config, release)):
        yield from unbuilt
        if config.build is None and has_errors(unbuilt):
            return
    title = f"{release} on CUDA {config.version}"
    own, build = known_libraries(config), config.build
    yield from judge_library_pins(
        context, config, title, own, confirmed=not build or build.confirmed
    )
    if config.pins.cudnn and "cudnn" not in own and build:
        message = (
            f"the cuDNN of {title} is not in the compatibility data, so the pin is not checked"
        )
        fix = "`stackbuild lock` will compare it with the wheel"
        yield note("unknown-pair", message, fix, context.where("cuda", "cudnn"))
    yield from flaws_of(context, _library_versions(config), config.gpus.values())
    hosts = HostRules(context, config, title)
    for platform in [*map(parse_platform, stack.platforms)] or [host_platform()]:
        yield from hosts.gpus(platform)
        yield from hosts.driver()
    yield from _compiler_exists(context, config)
    yield from _libraries_are_pinned_once(context)
    yield from _runtime_variables(context)


def suffixes_agree(context: RuleContext, config: CudaConfig | None) -> Iterator[Finding]:
    """Report version suffixes that contradict the stack's CUDA version.

    People copy versions such as 2.7.1+cu118 from the vendor's pages.
    """
    versions = {context.where("framework", "version"): context.stack.framework.version}
    companions = config.framework.companions if config else ()
    for name in companions:
        for index, pin in context.stack.packages.requirements(name):
            versions[context.where("packages", "pip", index)] = str(pin)
    for where, version in versions.items():
        tagged = tagged_cuda(version)
        if tagged and not context.stack.cuda:
            message = f"{version} is a build for CUDA, but this stack has no `cuda` key"
            yield warning("cuda-mismatch", message, f'add `cuda: "{tagged}"`', where)
        elif (
            config and config.version and (tagged or "+cpu" in version) and tagged != config.version
        ):
            message = f"{version} is not a build for CUDA {config.version}"
            fix = "remove the suffix; cuda.version selects the build"
            yield error("cuda-mismatch", message, fix, where)


def _library_versions(config: CudaConfig) -> dict[str, str]:
    """Return the cuDNN and NCCL versions that the stack will get.

    A pin that the build's own version satisfies is expanded to that full version.
    """
    # An add-on wheel pins no exact versions, so the lock takes the newest.
    build = None if config.framework.add_on else config.build
    own = {"cudnn": build.cudnn, "nccl": build.nccl} if build else {}
    versions = {library: version for library, version in own.items() if version}
    for library, pin in library_pins(config).items():
        if not meets_pin(versions.get(library, ""), pin):
            versions[library] = pin
    return versions


def _build_exists(context: RuleContext, config: CudaConfig, release: str) -> Iterator[Finding]:
    framework = context.stack.framework
    for platform in context.stack.platforms or [str(host_platform())]:
        if platform not in config.framework.platforms:
            fix = f"set `platforms: [{', '.join(config.framework.platforms)}]`"
            message = f"{release} has no CUDA build for {platform}"
            yield error("cuda-mismatch", message, fix, context.own_place(("platforms",), ("cuda",)))
    where = context.own_place(("cuda", "version"), ("framework", "version"))
    if config.build or not context.facts.release(framework.name, framework.version):
        return
    if not config.builds:
        message = f"there is no compatibility data for CUDA builds of {release}"
        fix = "`stackbuild lock` will use the wheel's own metadata"
        yield warning("unknown-pair", message, fix, where)
        return
    fix, known = context.advice("cuda-mismatch"), either(build.cuda for build in config.builds)
    detail = (
        "cuda.version selects the framework's build. "
        "The CUDA version that nvidia-smi shows is only an upper limit."
    )
    majors = {fields(build.cuda)[0] for build in config.builds}
    is_other_major = fields(config.version or "0")[0] not in majors
    # The data cannot lack a build that is in the one wheel, nor an add-on for a major version.
    is_complete = config.framework.plugins or (config.framework.add_on and is_other_major)
    if is_complete and any(build.confirmed for build in config.builds):
        message = f"{release} has no build for CUDA {config.version}, but for {known}"
        yield error("cuda-mismatch", message, fix, where, detail)
    else:
        message = f"no build of {release} for CUDA {config.version} is known, only for {known}"
        detail += " `stackbuild lock` will ask the index for it."
        yield warning("cuda-mismatch", message, fix, where, detail)


def _compiler_exists(context: RuleContext, config: CudaConfig) -> Iterator[Finding]:
    if config.pins.devel and config.version and is_older(config.version, FIRST_WITH_NVCC):
        message = f"conda-forge has nvcc for CUDA {FIRST_WITH_NVCC} and later, not {config.version}"
        fix = context.advice("no-nvcc", "remove cuda.devel")
        yield error("no-nvcc", message, fix, context.where("cuda", "devel"))


def _libraries_are_pinned_once(context: RuleContext) -> Iterator[Finding]:
    for index, requirement in context.stack.packages.requirements():
        match = re.fullmatch(r"nvidia.(cudnn|nccl).cu\d+", requirement.name.lower())
        exact = [bound.version for bound in requirement.specifier if bound.operator == "=="]
        if match and exact:
            message = f"{requirement} under packages.pip cannot replace the framework's version"
            fix = f"remove it, and set `cuda.{match[1]}: {shortened(exact[0], 3)}`"
            yield warning("library-pin", message, fix, context.where("packages", "pip", index))


def _runtime_variables(context: RuleContext) -> Iterator[Finding]:
    env = context.stack.env
    for name in filter(env.__contains__, ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")):
        if env[name] not in ("all", "none", "void"):
            message = f"{name} in an image would give every container the same GPUs"
            fix = f"remove it, and pass it when a container starts: docker run -e {name}=..."
            yield warning("runtime-variable", message, fix, context.where("env", name))
