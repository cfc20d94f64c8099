"""The `compile` key, and images that have no compiler: checking, locking and planning."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from stackbuild import resources
from stackbuild.api import Fault, lock_stack
from stackbuild.check.checked import check_stack
from stackbuild.check.needs import wanted_by
from stackbuild.images.metadata import BUILD_PATH
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import AMD64
from tests.support.commands import codes, write_stack

SWITCH = "TORCH_DISABLE_NATIVE_JIT"


def stack(framework, python="3.11", **keys):
    name, version = framework.split()
    framework = {"name": name, "version": version}
    return write_stack(framework=framework, python=python, platforms=["amd64"], **keys)


@pytest.fixture
def plan_of(mirror):
    """Return a function that locks and plans a stack with a mock torch."""
    mirror.add_conda("python", "3.11.1")
    mirror.add_conda("gxx", "14")
    for name in ("numpy", "setuptools", "triton"):
        mirror.add_wheel(name, "1")
    for version in ("2.12.1", "2.13.0", "2.15.0"):
        mirror.add_wheel("torch", version, requires=["triton"])
    mirror.add_wheel("torch", "2.14.0")
    for name in ("gcc", "libc6-dev"):
        mirror.add_deb(name, "1", publish=False)
    mirror.add_deb("g++", "1", Depends="gcc, libc6-dev")
    return lambda version="2.13.0", **keys: make_plan(
        lock_stack(stack(f"torch {version}", **keys)), AMD64
    )


@pytest.mark.parametrize(
    ("framework", "python", "expected"),
    [
        ("torch 2.7.1", "3.11", []),
        ("torch 2.0.1", "3.10", []),
        ("torch 1.13.1", "3.10", [("error", "compile-unsupported")]),
        ("torch 2.0.1", "3.11", [("error", "compile-unsupported")]),
        ("torch 2.3.1", "3.12", [("error", "compile-unsupported")]),
        ("jax 0.10.2", "3.11", [("note", "compile-needs-nothing")]),
        ("mindspore 2.0.0", "3.9", [("note", "compile-needs-nothing")]),
        ("paddle 2.6.2", "3.11", [("note", "compile-needs-nothing")]),
        ("paddle 3.3.1", "3.11", [("note", "compile-needs-nothing")]),
        ("paddle 4.0.0", "3.11", [("warning", "compile-unknown")]),
    ],
)
def test_check_judges_the_key_only_when_it_is_set(framework, python, expected):
    without = check_stack(stack(framework, python)).findings
    added = set(check_stack(stack(framework, python, compile=True)).findings) - set(without)
    assert [(one.severity, one.code) for one in added] == expected
    assert not [one for one in without if one.code.startswith("compile")]


def test_an_npu_only_warns():
    Path("stack.yaml").write_text("extends: torch-2.7-ascend\ncompile: true\n")
    checked = check_stack("stack.yaml")
    assert checked.fits and "compile-unsupported" in codes(checked)


def test_an_old_torch_gets_a_setuptools_that_it_can_import():
    assert "setuptools<70" in wanted_by(check_stack(stack("torch 2.1.2", compile=True))).pip


def test_the_key_adds_a_compiler_and_is_a_lock_input_only_when_set(plan_of):
    def contents(plan):
        names = {file.name for file in (*plan.lock.debian.packages, *plan.lock.wheels)}
        record = json.loads(plan.last_layer.files[BUILD_PATH])
        return names & {"g++", "setuptools"}, record.get("compile")

    assert contents(plan_of()) == (set(), None)
    original = Path("stack.lock").read_bytes()
    lock_stack(stack("torch 2.13.0", compile=False), check=True)
    with pytest.raises(Fault) as outdated:
        lock_stack(stack("torch 2.13.0", compile=True), check=True)
    assert codes(outdated) == ["lock-outdated"]

    assert contents(plan_of(compile=True)) == ({"g++", "setuptools"}, True)
    plan_of()
    assert Path("stack.lock").read_bytes() == original


@pytest.mark.parametrize(
    ("keys", "switch", "note"),
    [
        ({}, "1", "torch.compile and Triton will not work"),
        ({"env": {SWITCH: "0"}}, "0", "torch.compile and Triton will not work"),
        ({"packages": {"apt": ["gcc"]}}, "1", "torch.compile and Triton will not work"),
        ({"packages": {"apt": ["gcc", "libc6-dev"]}}, None, "will not work on the CPU"),
        ({"packages": {"apt": ["g++"]}}, None, None),
        ({"packages": {"conda": ["gxx"]}}, None, None),
        ({"compile": True}, None, None),
    ],
)
def test_the_switch_and_the_note_follow_the_images_compilers(plan_of, keys, switch, note):
    plan = plan_of(**keys)
    assert plan.settings.env.get(SWITCH) == switch
    assert codes(plan) == (["no-compiler"] if note else [])
    for finding in plan.findings:
        assert note in finding.message and "`compile: true`" in finding.fix


@pytest.mark.parametrize("version", ["2.12.1", "2.14.0", "2.15.0"])
def test_other_releases_and_builds_without_triton_get_no_switch(plan_of, version):
    assert SWITCH not in plan_of(version).settings.env


def test_an_existing_lock_gets_the_switch_and_stays_current():
    shipped = resources.STACKS / "torch-2.14-cuda13.0.yaml"
    shutil.copy(shipped.with_suffix(".lock"), "stack.lock")
    locked = lock_stack(write_stack(**yaml.safe_load(shipped.read_text())), check=True)
    assert make_plan(locked, AMD64).settings.env[SWITCH] == "1"
