"""A stack's own facts are read before it is validated, so they can add names."""

import json
from pathlib import Path

import pytest

from stackbuild.api import BadInput, check_stacks, list_stacks, lock_stack
from stackbuild.check.checked import check_stack
from stackbuild.check.lock_inputs import inputs_of
from stackbuild.fileio import sha256_of_json
from tests.support.commands import codes, write_stack

FACTS = """
frameworks: [{name: minigrad, title: MiniGrad, distribution: mini-grad, source: its README}]
releases: [{package: minigrad, versions: "==1.0", python: "==3.9", source: its README}]
bases:
  - {name: "debian:99", codename: bookworm, glibc: "2.50", frozen: 2026-07-12, source: a test,
     has_security_updates: false, packages: [apt]}
"""
MINIGRAD = {"name": "minigrad", "version": "1.0"}


@pytest.fixture(autouse=True)
def own_facts():
    Path("own.yaml").write_text(FACTS)


def test_they_add_a_framework_and_a_base(mirror):
    mirror.add_wheel("mini-grad", "1.0")
    keys = {"framework": MINIGRAD, "base": "Debian:99", "security_updates": False}
    locked = lock_stack(write_stack(facts="own.yaml", **keys))
    (part,) = locked.lock.platforms.values()
    assert (locked.findings, locked.lock.inputs["base"]) == ((), "debian:99")
    assert part.wheel_versions["mini-grad"] == "1.0"
    assert codes(check_stacks(write_stack(facts="own.yaml", python="3.10", **keys))) == [
        "python-mismatch"
    ]
    with pytest.raises(BadInput) as failure:
        check_stacks(write_stack(**keys))
    assert codes(failure) == ["invalid-value", "invalid-value"]


def test_a_child_and_the_listing_know_them_too():
    write_stack("parent.yaml", framework=MINIGRAD, facts=["own.yaml"])
    Path("stacks").mkdir()
    Path("stacks/child.yaml").write_text("extends: ../parent.yaml")
    assert check_stacks("child").findings == ()
    assert list_stacks().stacks["child"].stack.framework.name == "minigrad"


def test_a_missing_file_is_reported_in_place_of_the_names_that_it_would_add():
    with pytest.raises(BadInput, match=r"did you mean own\.yaml") as failure:
        check_stacks(write_stack(framework=MINIGRAD, facts=["onw.yaml"]))
    assert codes(failure) == ["missing-file"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name: minigrad", 'name: "a\\nRUN b"'),
        ("codename: bookworm", "codename: ../sid"),
        ('glibc: "2.50"', "glibc: new"),
        ("title: MiniGrad", "title: MiniGrad, devices: [cdua]"),
    ],
)
def test_their_names_are_validated(old, new):
    Path("own.yaml").write_text(FACTS.replace(old, new))
    with pytest.raises(BadInput, match=r"own\.yaml:\d") as failure:
        check_stacks(write_stack(facts="own.yaml"))
    assert codes(failure) == ["invalid-value"]


@pytest.mark.parametrize("value", [{"a": "b"}, [["own.yaml"]], [""], ["a\0b"], ["a" * 5000]])
def test_a_key_that_names_no_file_is_bad_input(value):
    with pytest.raises(BadInput):
        check_stacks(write_stack(facts=value))


def test_environment_variables_keep_their_case_and_do_not_outdate_a_lock():
    row = {"package": "tool", "source": "ours"}
    Path("facts.yaml").write_text(json.dumps({"build_needs": [row | {"env": {"Max_JOBS": "2"}}]}))
    checked = check_stack(write_stack(facts=["facts.yaml"], source_builds={"env": {"CC": "gcc"}}))
    assert checked.stack.source_builds.env == {"CC": "gcc"}
    assert checked.facts.build_needs[0].env == {"Max_JOBS": "2"}
    as_released = {"build_needs": [row | {"env": {"max_jobs": "2"}}]}
    assert inputs_of(checked)["facts"] == [sha256_of_json(as_released)]
