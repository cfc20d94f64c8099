"""The version check of the script that runs inside the image, on trees of version files."""

import importlib
import json
import sys
from pathlib import Path

import pytest

from stackbuild import resources
from stackbuild.accelerators.ascend import cann_version

INFO, INTERNAL = "aarch64-linux/ascend_toolkit_install.info", "compiler/version.info"


@pytest.fixture
def verdict(monkeypatch, capsys):
    monkeypatch.syspath_prepend(resources.TEMPLATES)
    monkeypatch.setitem(sys.modules, "cann_version", cann_version)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    script = importlib.import_module("install_cann")

    def verdict(files, home="ascend-toolkit/latest", pinned_home=None, **changes):
        for name, text in files.items():
            Path(home, name).parent.mkdir(parents=True, exist_ok=True)
            Path(home, name).write_text(text)
        parameters = {
            "root": ".",
            "installers": [["toolkit", "a.run"]],
            "home": pinned_home or "ascend-toolkit/latest",
            "names": ["6.3.RC1"],
        }
        parameters |= {
            "internal": "6.3",
            "is_internal_confirmed": True,
            "is_mismatch_waived": False,
        }
        try:
            script.check_version(parameters | changes)
            stopped = ""
        except SystemExit:
            stopped = "stops: "
        printed = capsys.readouterr().out.partition(": ")[2]
        return stopped + json.loads(printed)["code"] if printed else "fine"

    return verdict


@pytest.mark.parametrize(
    ("files", "changes", "expected"),
    [
        ({INFO: "version=6.3.rc1.alpha003\n", INTERNAL: "Version=6.3.0.1.241\r\n"}, {}, "fine"),
        ({"fwkacllib/version.info": "Version=6.3.0\n"}, {}, "fine"),
        ({INFO: "version=6.0.1\n"}, {}, "stops: cann-not-as-pinned"),
        ({INFO: "version=6.3.RC1.3\n"}, {}, "stops: cann-not-as-pinned"),
        ({"version.cfg": "opp_running_version=[1.84.15:6.0.1]"}, {}, "stops: cann-not-as-pinned"),
        (
            {INFO: "version=6.3.RC1\n", INTERNAL: "Version=1.84.15\n"},
            {},
            "stops: cann-not-as-pinned",
        ),
        ({INTERNAL: "Version=6.4\n"}, {"is_internal_confirmed": False}, "cann-unverified"),
        ({"version.cfg": ""}, {}, "cann-unverified"),
        ({}, {}, "stops: cann-not-as-pinned"),
        ({INFO: "version=9.0.0\n"}, {"home": "cann"}, "stops: cann-not-as-pinned"),
        ({INFO: "version=6.0.1\n"}, {"is_mismatch_waived": True}, "cann-not-as-pinned"),
    ],
)
def test_the_installed_version_against_the_pin(verdict, files, changes, expected):
    assert verdict(files, **changes) == expected


@pytest.mark.parametrize(
    ("pin", "expected"), [("9.0.0", "fine"), ("9.0.1", "stops: cann-not-as-pinned")]
)
def test_the_layout_of_cann_8_5_and_later(verdict, pin, expected):
    Path("cann-9.0.0").mkdir()
    Path("cann").symlink_to("cann-9.0.0")
    files = {INFO: "version=9.0.0\n", INTERNAL: "Version=9.0.0\n"}
    assert verdict(files, "cann", pinned_home="cann", names=[pin], internal="9.0") == expected
