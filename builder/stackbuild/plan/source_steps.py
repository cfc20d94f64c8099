"""Plans the steps that build wheels from source. Only the last one adds a layer to the image."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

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
from stackbuild.project.archive import project_archive
from stackbuild.templating import render

# Where a source build leaves its wheel.
BUILT_DIRECTORY = "built"
# High enough that each large wheel gets its own layer, which it then shares with the image.
_LAYERS = 60
# An archive has no git tags, so these give the version to the build tools that would read them.
_VERSION_VARIABLES = (
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)
_FIX = (
    "check the log for what is missing, "
    "and add pip packages, apt packages or environment variables under source_builds"
)


@dataclass(frozen=True)
class WheelBuilder:
    """Plans the builds of wheels for one image.

    `python` holds the steps of the base with the compilers, and of the image's Python. `packages`
    returns the step for a group of packages.
    """

    checked: CheckedStack
    lock: PlatformLock
    platform: Platform
    prefix: Prefix
    omitted: Mapping[str, tuple[str, ...]]
    python: tuple[Step, ...]
    packages: Callable[[Group], Step]

    def step(self, title: str, sources: Sequence[SourceBuild]) -> BuiltWheelsStep:
        """Return the step that installs the wheels of `sources`, with their builds below it."""
        return BuiltWheelsStep(
            title,
            tuple(map(self._build, sources)),
            tuple(source.archive for source in sources),
            self.prefix,
            python=self.lock.python,
            omitted=self.omitted,
            installed=self.lock.wheel_versions,
            markers=Target(self.platform, self.lock.python.version, "").markers,
        )

    def _build(self, source: SourceBuild) -> ScriptStep:
        lock, archive = self.lock, source.archive
        nvcc = lock.toolchain.conda if lock.toolchain and "cuda" in source.languages else ()
        groups = [*filter(None, [nvcc]), *group_packages((), source.wheels, _LAYERS)[1]]
        texts = {"build_wheel.py": (resources.TEMPLATES / "build_wheel.py").read_text("utf-8")}
        if lock.amendments:
            texts |= {
                "amend_built_wheel.py": (resources.TEMPLATES / "amend_built_wheel.py").read_text(
                    "utf-8"
                ),
                "requires_dist.py": (resources.PACKAGE / "packages/requires_dist.py").read_text(
                    "utf-8"
                ),
                "amendments.json": json.dumps(lock.amended_versions),
            }
        script = render(
            "scripts/build-wheel.sh",
            archive=archive,
            env=_environment(self.checked, lock, self.platform, source),
            built=BUILT_DIRECTORY,
            amends=bool(lock.amendments),
        )
        return ScriptStep(
            f"build {archive.name}"
            + ("" if archive.source == "project" else f" {archive.version}"),
            below=(*self.python, *map(self.packages, groups)),
            name="build",
            script=script,
            tools=lock.debian.tools,
            fix=_FIX,
            texts=texts,
            installers=(archive,),
            is_exclusive=True,
        )


def project_build(checked: CheckedStack, lock: PlatformLock) -> SourceBuild | None:
    """Return the build of the stack's project from its code as it is now, if it has a project."""
    if not (lock.project and checked.stack.project):
        return None
    archive = project_archive(checked.file.directory, checked.stack.project, lock.project.name)
    return SourceBuild(
        archive=archive, languages=lock.project.languages, wheels=lock.project.wheels
    )


def _environment(
    checked: CheckedStack, lock: PlatformLock, platform: Platform, source: SourceBuild
) -> dict[str, str]:
    stack, facts = checked.stack, checked.facts
    env = {"PATH": BASE_PATH, "LANG": "C.UTF-8", "TZ": "UTC", **BUILD_ENV}
    settings = checked.accelerator.source_build_settings(lock, platform, source)
    env = merge_env(env, settings.env)
    if source.archive.is_version_estimated:
        env |= dict.fromkeys(_VERSION_VARIABLES, source.archive.version)
    for need in build_needs_of(facts, {source.archive.name: source.archive.version}):
        for name, text in need.env.items():
            env[name] = text.replace("{families}", settings.gpu_families)
    return merge_env(env, dict(sorted(stack.source_builds.env.items())))
