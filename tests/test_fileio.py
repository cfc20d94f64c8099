"""Atomic writes, and what a killed process leaves beside its output."""

import os
import signal
import stat
import sys
from pathlib import Path

import pytest

from stackbuild import fileio
from stackbuild.fileio import atomic_writer, write_atomically
from tests.support.commands import run

KILLED = """
import os, pathlib
from stackbuild import fileio
{setup}
with {block} as stream:
    {work}
    os.kill(os.getpid(), 9)
"""


def killed(block, work, setup=""):
    run(sys.executable, "-c", KILLED.format_map(locals()), status=-signal.SIGKILL)


def killed_writer(setup=""):
    killed("fileio.atomic_writer(pathlib.Path('a.tar'))", "stream.write(bytes(1 << 20))", setup)


@pytest.fixture
def no_nameless_files(monkeypatch):
    monkeypatch.setattr(fileio, "_open_nameless", lambda directory: None)


def test_a_killed_writer_leaves_nothing():
    write_atomically(Path("a.tar"), b"old")
    killed_writer()
    assert os.listdir() == ["a.tar"] and Path("a.tar").read_bytes() == b"old"


def test_without_nameless_files_the_next_writer_removes_only_what_is_abandoned(no_nameless_files):
    killed_writer("fileio._open_nameless = lambda directory: None")
    (abandoned,) = os.listdir()
    with atomic_writer(Path("a.tar")) as running:
        running.write(bytes(1 << 20))
        write_atomically(Path("a.tar"), b"other")
        assert abandoned not in os.listdir()
    assert os.listdir() == ["a.tar"] and Path("a.tar").stat().st_size == 1 << 20


def test_a_killed_process_leaves_no_unfinished_directory():
    # `run` returns only when the remover, which shares its output, has ended.
    killed("fileio.removed_afterwards(pathlib.Path('.new'))", "os.makedirs('.new/a/b')")
    assert os.listdir() == []


def test_modes_are_those_of_an_ordinary_write():
    path, plain = Path("a"), Path("b")
    plain.touch()
    write_atomically(path, b"1")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    write_atomically(path, b"2")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (0o600, b"2")
