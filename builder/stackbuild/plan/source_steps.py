"""Plans the steps that build wheels from source. Only the last one adds a layer to the image."""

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
# High enough that each large wheel gets its own layer, which it then shares with the image.
_LAYERS = 60
_FIX = (
    "check the log for what is missing, "
    "and add pip packages, apt packages or environment variables under source_builds"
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
    """Return the step that installs the wheels built from source, with their builds below it.

    `python` holds the steps of the base with the compilers, and of the image's Python. `packages`
    returns the step for a group of packages.
    """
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
                below=(*python, *map(packages, groups)),
                name="build",
                script=script,
                tools=lock.debian.tools,
                fix=_FIX,
                texts={"build_wheel.py": program},
                installers=(archive,),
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
