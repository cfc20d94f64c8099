"""The clean-up of an engine's containers and images, however this process ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stackbuild.runtime.cleanup import cleaned_up_by
from tests.support.commands import run

HOLDER = """
from stackbuild.runtime.cleanup import cleaned_up_by
with cleaned_up_by("sh", "-c", "echo cleaned > pipe; kill $PPID"):
    print(flush=True)
    input()
"""


def test_the_command_runs_once_when_the_block_ends():
    with pytest.raises(KeyError), cleaned_up_by("sh", "-c", "echo cleaned >> log"):
        assert not Path("log").exists()
        raise KeyError
    assert Path("log").read_text() == "cleaned\n"


def test_the_command_runs_after_the_whole_process_group_was_killed():
    os.mkfifo("pipe")
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER], start_new_session=True, **streams
    ) as holder:
        holder.stdout.readline()
        os.killpg(holder.pid, signal.SIGKILL)
    assert run("timeout", "60", "cat", "pipe").stdout == "cleaned\n"
