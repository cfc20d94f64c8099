"""The steps that build wheels from source. Only the last makes a layer of the image."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from stackbuild import resources
from stackbuild.check.checked import CheckedStack
from stackbuild.check.needs import build_needs_of
from stackbuild.lockfile.model import PlatformLock, SourceBuild
from stackbuild.packages.prefix import Prefix
from stackbuild.packages.python_target import Target
from stackbuild.plan.environment import BASE_PATH, BUILD_ENV, merge_env
from stackbuild.plan.grouping import Group, group_packages
from stackbuild.plan.steps import BuiltWheelsStep, ScriptStep, Step
from stackbuild.platforms import Platform
from stackbuild.templating import render

# Where a source build leaves its wheel.
BUILT_DIRECTORY = "built"
# Enough for each large wheel to have the layer that it has in the image.
_LAYERS = 60
_FIX = (
    "the log shows what it lacks: source_builds takes further pip and apt packages, and variables"
)


def built_wheels_step(
    checked: CheckedStack,
    lock: PlatformLock,
    platform: Platform,
    prefix: Prefix,
    omitted: Mapping[str, tuple[str, ...]],
    python: tuple[Step, ...],
    packages: Callable[[Group], Step],
) -> BuiltWheelsStep:
    """`python` are the steps of the base that has the compilers, and of the image's Python."""
    builds = []
    for source in lock.sources or ():
        archive = source.archive
        nvcc = lock.toolchain.conda if lock.toolchain and "cuda" in source.languages else ()
        groups = [*filter(None, [nvcc]), *group_packages((), source.wheels, _LAYERS)[1]]
        env = _environment(checked, lock, platform, source)
        script = render("scripts/build-wheel.sh", archive=archive, env=env, built=BUILT_DIRECTORY)
        program = (resources.TEMPLATES / "build_wheel.py").read_text("utf-8")
        builds.append(
            ScriptStep(
                f"build {archive.name} {archive.version}",
                (*python, *map(packages, groups)),
                "build",
                script,
                lock.debian.tools,
                _FIX,
                {"build_wheel.py": program},
                (archive,),
                is_exclusive=True,
            )
        )
    title = f"{', '.join(archive.name for archive in lock.archives)}, built from source"
    markers = Target(platform, lock.python.version, "").markers
    return BuiltWheelsStep(
        title,
        tuple(builds),
        lock.archives,
        prefix,
        python=lock.python,
        omitted=omitted,
        installed=lock.wheel_versions,
        markers=markers,
    )


def _environment(
    checked: CheckedStack, lock: PlatformLock, platform: Platform, source: SourceBuild
) -> dict[str, str]:
    stack, facts = checked.stack, checked.facts
    env = {"PATH": BASE_PATH, "LANG": "C.UTF-8", "TZ": "UTC", **BUILD_ENV}
    settings = checked.accelerator.source_build_settings(lock, platform, source)
    env = merge_env(env, settings.env)
    for need in build_needs_of(facts, {source.archive.name: source.archive.version}):
        for name, text in need.env.items():
            env[name] = text.replace("{families}", settings.gpu_families)
    return merge_env(env, dict(sorted(stack.source_builds.env.items())))
