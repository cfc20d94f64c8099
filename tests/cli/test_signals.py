import os
import pty
import signal
import subprocess
import sys

import pytest

# A command that waits for a line, and whose clean-up prints and gets a second SIGHUP.
COMMAND = """
import os, pathlib, signal, sys
from stackbuild.cli import main

def wait(**options):
    try:
        print("waiting", flush=True)
        sys.stdin.readline()
    finally:
        if sys.argv[1:] == ["hang-up-again"]:
            os.kill(os.getpid(), signal.SIGHUP)
        print("cleaning up", file=sys.stderr, flush=True)
        pathlib.Path("cleaned").touch()

main.cli.main = wait
main.main()
"""


def started(*arguments, hang_up=signal.SIG_DFL, **streams):
    # Set explicitly, since the tests may themselves run under nohup.
    prelude = f"import signal; signal.signal(signal.SIGHUP, signal.{hang_up.name})"
    argv = [sys.executable, "-c", prelude + COMMAND, *arguments]
    process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **streams)
    assert process.stdout.readline() == b"waiting\n"
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_unwinds_the_command(tmp_path, number):
    with started() as process:
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert (tmp_path / "cleaned").exists()


def test_a_closed_terminal_and_a_second_sighup_do_not_stop_the_clean_up(tmp_path):
    window, terminal = pty.openpty()
    with started("hang-up-again", stderr=terminal) as process:
        os.close(terminal)
        os.close(window)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 128 + signal.SIGHUP
    assert (tmp_path / "cleaned").exists()


def test_sighup_stays_ignored_under_nohup():
    with started(hang_up=signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(b"\n", timeout=60)
    assert process.returncode == 0
