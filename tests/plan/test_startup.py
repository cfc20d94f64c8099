"""What the image's Python does about a missing home, temporary directory or account."""

import os
import pwd
import runpy
from pathlib import Path

import pytest

from stackbuild import resources


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Return a function that runs the module, and returns the variables that it has set."""
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.bashrc").touch()
    access = os.access

    def run(read_only=(), **env):
        def is_allowed(path, mode):
            return access(path, mode) and not (mode & os.W_OK and Path(path).name in read_only)

        before = {"HOME": str(tmp_path / "home"), **env}
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", after := dict(before))
            patch.setattr(os, "access", is_allowed)
            runpy.run_path(resources.TEMPLATES / "startup.py")
        return dict(after.items() - before.items())

    return run


def test_nothing_changes_in_an_ordinary_container(start):
    assert start() == {}


def test_shared_memory_replaces_a_read_only_tmp(start):
    assert start(["tmp"]) == {"TMPDIR": "/dev/shm"}
    assert start(["tmp"], TMPDIR="/chosen") == start(["tmp", "shm"]) == {}


def test_a_read_only_home_is_replaced_only_if_it_holds_nothing(start, tmp_path):
    substitute = tmp_path / f"home-{os.getuid()}"
    assert start(["home"], TMPDIR=str(tmp_path)) == {"HOME": str(substitute)}
    assert substitute.stat().st_mode & 0o777 == 0o700
    assert start(["home"], TMPDIR="/dev/null") == {}
    (tmp_path / "home/model").touch()
    assert start(["home"], TMPDIR=str(tmp_path)) == {}


def test_a_uid_with_no_account_gets_a_name(start, monkeypatch):
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert start() == {"USER": f"user{os.getuid()}"}
    assert start(USER="chosen") == {}
