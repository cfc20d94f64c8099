"""The rules of `check` that apply to every stack, and the command's output."""

from pathlib import Path

import pytest

from stackbuild.check.checked import check_stack
from stackbuild.check.needs import wanted_by
from tests.support.commands import codes, report, stackbuild, write_stack


@pytest.mark.parametrize(
    ("keys", "code", "severity", "text"),
    [
        ({"python": "3.11"}, "python-mismatch", "error", "3.7 or 3.8 or 3.9"),
        ({"packages": {"pip": ["Pillow>=10"]}}, "undeclared-constraint", "error", "pillow<10"),
        ({"packages": {"pip": ["numpy==2.0.2"]}}, "undeclared-constraint", "warning", "<1.24"),
        ({"packages": {"pip": ["mindspore==2.7.0"]}}, "pin-conflict", "error", "framework.version"),
        ({"framework": {"name": "pytorch", "version": "9.0"}}, "unknown-release", "warning", "9.0"),
        ({"run": ["ls", "pip install a"]}, "run-needs-network", "warning", "packages.pip"),
        ({"command": ["python train.py"]}, "command-is-one-word", "warning", "commas"),
        ({"base": "debian:11"}, "no-security-updates", "note", "debian:11"),
        ({"env": {"PATH": "/a:$PATH"}}, "env-not-expanded", "warning", "$PATH"),
    ],
)
def test_rules(keys, code, severity, text):
    (finding,) = check_stack(write_stack(**keys)).findings
    assert (finding.code, finding.severity) == (code, severity)
    assert text in str(finding)


def test_a_pin_overrides_an_unconfirmed_constraint():
    checked = check_stack(write_stack(packages={"pip": ["numpy==2.0.2"]}))
    constraints = wanted_by(checked).constraints
    assert "pillow<10" in constraints and "numpy<1.24" not in constraints


def test_exit_statuses_and_json():
    good, mismatch = write_stack("good.yaml"), write_stack("mismatch.yaml", python="3.12")
    invalid = write_stack("invalid.yaml", colour="red")
    assert report("check", good)["findings"] == []
    (finding,) = report("check", good, mismatch, status=1)["findings"]
    assert {"code", "severity", "message", "fix"} <= finding.keys()
    assert codes(report("check", mismatch, invalid, status=2)) == ["unknown-key", "python-mismatch"]
    assert codes(report("check", "--colour", status=2)) == ["usage"]
    assert (
        "error[python-mismatch] mismatch.yaml:1: " in stackbuild("check", mismatch, status=1).stderr
    )


def test_list_continues_past_a_broken_stack():
    write_stack("stacks/mine.yaml")
    write_stack("stacks/broken.yaml", python="two")
    listing = report("list")
    shipped = {stack["name"]: stack["shipped"] for stack in listing["stacks"]}
    assert (shipped["mine"], shipped["mindspore-2.0-cpu"]) == (False, True)
    assert codes(listing) == ["invalid-stack"]


def test_a_stack_is_not_suggested_in_place_of_a_missing_script():
    stack = write_stack("train.yaml", files=[{"from": "train.py", "to": "/a/"}])
    assert "did you mean" not in stackbuild("check", stack, status=2).stderr
    Path("trian.py").touch()
    assert "did you mean trian.py?" in stackbuild("check", stack, status=2).stderr
