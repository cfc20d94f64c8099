"""Compares the plan and the Dockerfile of each shipped stack with recorded snapshots.

After an intended change, run this file with STACKBUILD_UPDATE_SNAPSHOTS=1 and read the diff.
"""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from stackbuild import __version__, resources
from stackbuild.api import lock_stack
from stackbuild.engines.dockerfile.rendering import render_dockerfile
from stackbuild.fileio import sha256_of_json
from stackbuild.lockfile.model import read_lock
from stackbuild.plan.planner import make_plan
from stackbuild.plan.steps import ScriptStep, TextStep
from stackbuild.platforms import parse_platform

SNAPSHOTS = Path(__file__).with_name("snapshots")
# The released stacks add what no shipped one has, such as a base image.
LOCKS = [
    *sorted(resources.STACKS.glob("*.lock")),
    *sorted(Path(__file__).parents[1].glob("released/*/*.lock")),
]
CASES = [(lock, platform) for lock in LOCKS for platform in read_lock(lock).platforms]


def case_name(lock, platform):
    release = "" if lock.parent == resources.STACKS else f"{lock.parent.name}-"
    return f"{release}{lock.stem}-{parse_platform(platform).arch}"


def without_release(text, plan):
    return text.replace(plan.build_id, "BUILD_ID").replace(f'"{__version__}"', '"VERSION"')


def step_lines(step, plan):
    """Describe a step. Python programs that are copied verbatim count by name only."""
    if isinstance(step, TextStep):
        yield f"TextStep: {step.title}"
        for path, text in step.files.items():
            if "/smoke_tests/" not in path:
                yield f"  {path} {sha256_of_json(without_release(text, plan))[:16]}"
    else:
        if isinstance(step, ScriptStep):
            texts = {name: "" if name.endswith(".py") else t for name, t in step.texts.items()}
            step = replace(step, texts=texts)
        yield f"{type(step).__name__} {sha256_of_json(step.identity())[:16]}: {step.title}"
    if step.below:
        yield f"  on top of: {'; '.join(lower.title for lower in step.below)}"


def snapshot_of(plan):
    config = plan.settings.as_config()
    lines = ["== steps", *(line for step in plan.steps for line in step_lines(step, plan))]
    lines += ["== environment", *config.pop("Env")]
    lines += ["== labels", *(f"{name}={value}" for name, value in config.pop("Labels").items())]
    lines += ["== config", *(f"{name}={value}" for name, value in config.items())]
    lines += ["== Dockerfile", render_dockerfile(plan)]
    text = without_release("\n".join(lines), plan)
    return text.replace(f"stackbuild.version={__version__}", "stackbuild.version=VERSION")


@pytest.mark.parametrize(("lock", "platform"), CASES, ids=[case_name(*case) for case in CASES])
def test_the_plan_is_as_recorded(lock, platform):
    plan = make_plan(lock_stack(lock.with_suffix(".yaml"), check=True), parse_platform(platform))
    path = SNAPSHOTS / f"{case_name(lock, platform)}.txt"
    if os.environ.get("STACKBUILD_UPDATE_SNAPSHOTS"):
        path.write_text(snapshot_of(plan))
    assert snapshot_of(plan) == path.read_text()
