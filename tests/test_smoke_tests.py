import ast
import json
import shutil
import sys
from pathlib import Path

import pytest

from stackbuild import resources
from tests.support import fake_mindspore
from tests.support.commands import run


def smoke(fault="", installed="2.0.0", timeout=300):
    """The checks that failed, with their summaries."""
    shutil.copy(fake_mindspore.__file__, "mindspore.py")
    Path("mindspore-2.0.0.dist-info").mkdir()
    Path("mindspore-2.0.0.dist-info/METADATA").write_text(f"Name: MindSpore\nVersion: {installed}")
    part = {"wheels": [{"name": "mindspore", "version": "2.0.0"}], "conda": []}
    platforms = {"here": {**part, "debian": {"packages": []}}}
    Path("stack.lock").write_text(json.dumps({"platforms": platforms}))
    build = {"platform": "here", "framework": "mindspore", "build_id": "id", "device": "cpu"}
    Path("build.json").write_text(json.dumps(build))
    result = run(
        *(sys.executable, resources.SMOKE_TESTS, "--json", "--records=.", f"--timeout={timeout}"),
        env={"PYTHONPATH": Path.cwd(), "FAULT": fault},
        status=int(bool(fault) or installed != "2.0.0"),
    )
    report = json.loads(result.stdout)
    failed = {c["name"]: c["summary"] for c in report["checks"] if c["status"] != "passed"}
    assert report["passed"] == (not failed)
    return failed


def test_a_sound_framework_passes():
    assert smoke() == {}


@pytest.mark.parametrize(
    ("fault", "check", "text"),
    [
        ("run_check", "vendor-check", "did not print"),
        ("device", "vendor-check", "platform [CPU]"),
        ("segfault", "vendor-check", "SIGSEGV"),
        ("exit", "vendor-check", "ended early"),
        ("nan", "train", "not finite"),
        ("frozen", "train", "did not move"),
        ("gradient", "train", "weights differ from numpy"),
        ("loss", "train", "losses"),
    ],
)
def test_each_fault_fails_its_check(fault, check, text):
    failed = smoke(fault)
    assert list(failed) == [check] and text in failed[check]


def test_a_hang_is_a_failed_check():
    assert "did not end" in smoke("hang", timeout=1)["vendor-check"]


def test_a_framework_that_cannot_be_imported():
    assert "ANTIALIAS" in smoke("import")["train"]


def test_another_version_than_the_locked_one():
    assert smoke(installed="2.1.0") == {
        "versions": "mindspore is locked at 2.0.0, and 2.1.0 is installed"
    }


def test_smoke_tests_need_only_python_3_7_and_the_framework():
    allowed = {*sys.stdlib_module_names, "smoke_tests", "numpy", "mindspore", "paddle", "torch"}
    for path in resources.SMOKE_TESTS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 7))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.split(".")[0] in allowed, path
