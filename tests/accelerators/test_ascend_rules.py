"""The rules of `check` for Ascend stacks."""

from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.accelerators.ascend.config import ascend_config, known_cann
from stackbuild.api import BadInput
from stackbuild.check.checked import check_stack
from stackbuild.check.needs import wanted_by
from stackbuild.facts.tables import load_facts
from stackbuild.stack.discovery import known_stacks
from tests.support.commands import codes, report, write_stack

FACTS = load_facts()


def check(framework="mindspore 2.0.0", python="3.9", pip=(), keys=None, **ascend):
    name, version = framework.split()
    pins = {"python": python, "framework": {"name": name, "version": version}}
    ascend = {key: value for key, value in {"chip": "910", **ascend}.items() if value}
    return check_stack(
        write_stack(**pins, ascend=ascend, packages={"pip": list(pip)}, **keys or {})
    )


def verdicts(checked):
    return [f"{f.severity} {f.code}" for f in checked.findings if f.severity != "note"]


def test_a_cann_mismatch_names_the_line_and_both_fixes():
    Path("yolo.yaml").write_text("extends: mindspore-2.0-ascend\nascend:\n  cann: 6.0.1")
    finding = report("check", "yolo.yaml", status=1)["findings"][0]
    assert (finding["code"], finding["where"]) == ("cann-mismatch", "yolo.yaml:3")
    assert finding["message"] == "MindSpore 2.0.0 needs CANN 6.3.RC1, and this stack pins 6.0.1"
    assert finding["fix"] == "set ascend.cann to 6.3.RC1, or framework.version to 1.10.1"


def test_a_conflict_with_the_parent_is_reported_in_the_child_file():
    Path("mine.yaml").write_text("extends: mindspore-2.0-ascend\nframework: {version: 2.2.14}")
    assert {f.where for f in check_stack("mine.yaml").findings} == {"mine.yaml:2", "mine.yaml:1"}


@pytest.mark.parametrize("name", sorted(known_stacks()))
def test_shipped_stacks_have_no_findings(name):
    assert check_stack(name).findings == ()


@pytest.mark.parametrize(
    "release", [row for row in FACTS.releases if row.cann], ids=lambda row: row.versions
)
def test_each_mindspore_fits_its_own_cann_which_is_also_the_default(release):
    for bound in SpecifierSet(release.versions):
        python = "3.9" if SpecifierSet(release.python).contains("3.9") else "3.11"
        checked = check(f"mindspore {bound.version}", python)
        assert verdicts(checked) == []
        assert ascend_config(checked.file.stack, FACTS).cann == release.cann


@pytest.mark.parametrize("cann", known_cann(FACTS), ids=lambda cann: cann.name)
def test_each_torch_npu_fits_its_own_cann(cann):
    for build in cann.torch_npu:
        torch = Version(build).base_version
        checked = check(f"torch {torch}", "3.10", [f"torch_npu=={build}"], cann=cann.name)
        assert set(verdicts(checked)) <= {"warning unknown-release"}


@pytest.mark.parametrize(
    "name", ["6.3.rc1", "CANN 6.3.RC1", "6.3RC1", "6.3.RC1.Alpha003", "6.3", "6.3.0.1.241"]
)
def test_names_of_one_cann(name):
    checked = check(cann=name)
    assert (verdicts(checked), ascend_config(checked.file.stack, FACTS).cann) == ([], "6.3.RC1")


@pytest.mark.parametrize(
    ("arguments", "expected", "text"),
    [
        ({"cann": "1.84"}, "error cann-mismatch", "6.3.RC1"),
        ({"cann": "7.0.0.beta1"}, "error cann-mismatch", "2.2.14"),
        ({"cann": "9.9.RC1"}, "warning unknown-pair", "9.9.RC1"),
        ({"cann": "6.3.RC3"}, "warning unknown-pair", "6.3.RC3"),
        # This is only a warning, since the internal version of this CANN is not confirmed.
        ({"framework": "mindspore 2.6.0", "cann": "8.2.RC1"}, "warning cann-mismatch", "8.1.RC1"),
        ({"framework": "mindspore 2.9.0", "cann": "8.3.RC1"}, None, ""),
        (
            {"framework": "mindspore 2.9.0", "cann": "8.2.RC1", "python": "3.12"},
            "error python-mismatch",
            "3.11",
        ),
        ({"framework": "paddle 2.6.2"}, "error unsupported-device", "mindspore or torch"),
        ({"driver": "23.0.RC1"}, None, ""),
        ({"driver": "22.0.0"}, "warning driver-mismatch", "23.0.rc1"),
        ({"framework": "mindspore 2.7.2", "driver": "25.2.0"}, None, ""),
        (
            {"framework": "mindspore 2.7.2", "driver": "24.1.rc2"},
            "error driver-mismatch",
            "to 2.7.0",
        ),
        ({"framework": "mindspore 2.7.0", "driver": "23.0.6"}, "warning driver-mismatch", "2.3.1"),
        ({"framework": "mindspore 2.2.14", "driver": "23.0.3"}, None, ""),
        ({"framework": "mindspore 2.7.1", "chip": "Ascend910"}, "warning ambiguous-chip", "A3"),
        ({"framework": "mindspore 2.7.1", "kernels": "false"}, "error kernels-needed", "refuses"),
        ({"framework": "mindspore 2.8.0", "kernels": "false"}, "error kernels-needed", "ops"),
        ({"kernels": "false"}, None, ""),
        ({"framework": "torch 2.7.1", "cann": "8.2.RC2"}, "warning cann-mismatch", "8.3.RC1"),
        ({"framework": "mindspore 2.7.2", "driver": "27.0.0"}, "warning driver-mismatch", "25.5"),
        ({"chip": "Ascend910B"}, None, ""),
        ({"chip": "910ProB"}, None, ""),
        ({"chip": "Snt9B"}, "error chip-mismatch", "2.2.14"),
        (
            {"framework": "mindspore 2.7.1", "chip": "910B4-1", "driver": "23.0.6"},
            "warning driver-mismatch",
            "framework.version to 2.3.1",
        ),
        ({"chip": "910B3"}, "error chip-mismatch", "2.2.1"),
        ({"chip": "910B"}, "warning ambiguous-chip", "first-generation"),
        ({"framework": "mindspore 2.7.1", "chip": "910b"}, "warning ambiguous-chip", "Atlas A2"),
        ({"framework": "mindspore 2.7.1", "chip": "Atlas A2"}, None, ""),
        ({"framework": "mindspore 2.1.0", "chip": "910B1"}, "warning chip-mismatch", "2.2.1"),
        ({"framework": "mindspore 2.2.14", "chip": "310P3"}, "error chip-mismatch", "run_check"),
        ({"chip": None}, "warning ambiguous-chip", "no chip"),
        ({"chip": "990"}, "warning unknown-pair", "990"),
        (
            {"framework": "torch 2.7.1", "cann": "8.0.0"},
            "error cann-mismatch",
            "8.3.RC1 or 8.3.RC2",
        ),
        (
            {"framework": "torch 2.7.1", "pip": ["torch-npu==2.6.0"]},
            "error torch-npu-mismatch",
            "2.7.1",
        ),
        (
            {"framework": "torch 2.7.1", "pip": ["torch-npu==2.7.1"], "cann": "8.5.0"},
            "error cann-mismatch",
            "post2",
        ),
        (
            {"framework": "torch 2.7.1", "pip": ["torch-npu==2.7.1.post99"], "cann": "9.1.0"},
            "warning unknown-pair",
            "post99",
        ),
        ({"framework": "torch 2.6.0", "python": "3.12"}, "error python-mismatch", "3.11"),
        ({"framework": "torch 2.9.1", "python": "3.12"}, "error cann-needed", "ascend.cann"),
        ({"framework": "torch 2.7.1", "keys": {"platforms": ["amd64"]}}, None, ""),
        ({"pip": ["mindyolo==0.2.0"]}, None, ""),
        ({"pip": ["MindYOLO==0.3.0"]}, "error library-mismatch", "mindyolo==0.2.*"),
        ({"pip": ["mindyolo==0.9"]}, "warning unknown-pair", "0.2"),
        ({"pip": ["mindaudio==0.3.0"]}, "error library-mismatch", "2.2.1"),
        ({"pip": ["mindaudio==0.1.1"]}, "warning unknown-pair", "mindaudio"),
        ({"keys": {"env": {"ASCEND_VISIBLE_DEVICES": "0"}}}, "error runtime-variable", "-e"),
        ({"keys": {"profile": "ModelArts", "user": "me"}}, "error profile-conflict", "ma-user"),
        (
            {"keys": {"profile": "modelarts", "workdir": "/home/ma-user/work"}},
            "error profile-conflict",
            "mounts",
        ),
    ],
)
def test_rules(arguments, expected, text):
    checked = check(**arguments)
    assert set(verdicts(checked)) == ({expected} if expected else set())
    assert text in "".join(map(str, checked.findings))


def test_what_is_asked_of_the_resolvers():
    def wanted(*arguments, **keys):
        return wanted_by(check(*arguments, **keys))

    assert "torch-npu==2.7.1.post2" in wanted("torch 2.7.1", cann="8.5.0").pip
    assert "mindspore-ascend==1.8.1" in wanted("mindspore 1.8.1").pip
    assert "mindyolo==0.2.*" in wanted(pip=["mindyolo"]).constraints
    assert {"sympy", "decorator"} <= set(wanted().pip) and not {"te", "hccl"} & set(wanted().pip)


@pytest.mark.parametrize("name", ["te", "hccl>0", "topi"])
def test_the_toolkits_own_packages_never_come_from_an_index(name):
    assert verdicts(check(pip=[name])) == ["error toolkit-package"]


def test_a_waiver_needs_a_reason_and_a_finding():
    checked = check(cann="6.0.1", keys={"waive": {"cann-mismatch": "patched by our vendor"}})
    assert checked.fits and checked.findings[0].detail == "waived: patched by our vendor"
    misspelt = check(cann="6.0.1", keys={"waive": {"cann-mismach": "x"}})
    assert not misspelt.fits and "did you mean cann-mismatch" in misspelt.findings[-1].fix
    with pytest.raises(BadInput):
        check(cann="6.0.1", keys={"waive": {"cann-mismatch": ""}})


def test_a_users_facts_take_priority_over_the_shipped_ones():
    Path("ours.yaml").write_text(
        "cann: [{name: 9.9.rc1, internal: 9.9, source: our cluster}]\n"
        "releases:\n"
        "  - {package: mindspore, versions: ==2.0.0, python: ==3.9, cann: 9.9.RC1, source: us}\n"
    )
    assert verdicts(check(cann="9.9.RC1", keys={"facts": "ours.yaml"})) == []
    Path("ours.yaml").write_text("cann:\n  - {nmae: 9.9.rc1, source: us}")
    with pytest.raises(BadInput) as failure:
        check(keys={"facts": "ours.yaml"})
    assert {finding.where for finding in failure.value.findings} == {"ours.yaml:2"}


@pytest.mark.parametrize(
    ("installers", "code"),
    [
        ({"tolkit": "a.run"}, "unknown-key"),
        (["a.run"], "invalid-value"),
        ({"toolkit": {"from": "a.run", "sha256": "12"}}, "invalid-value"),
        ("https://me:secret@h.invalid/", "invalid-value"),
    ],
)
def test_a_wrong_installers_key_gives_one_clear_error(installers, code):
    with pytest.raises(BadInput) as failure:
        check(installers=installers)
    assert codes(failure) == [code]
    assert "ascend.installers" in str(failure.value) and "function" not in str(failure.value)
