"""How the smoke tests start a service, wait for it, test it and stop it."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from smoke_tests import service
from stackbuild import resources
from stackbuild.smoke.report import SmokeOutput, report_of
from tests.support.commands import run

COMMAND = (sys.executable, "-B", resources.SMOKE_TESTS, "--json", "--records=.")
SERVE = "echo $$ > pid; echo listening; touch ready; while sleep 0.02; do :; done"
RAISE = f"{sys.executable} -S -c 'import absent'"


def describe(script=SERVE, tests=(), check="test -e ready", ports=(), stop="SIGTERM", **health):
    times = {"interval": 30, "timeout": 30, "start_period": 0, "retries": 3}
    record = {
        "command": ["sh", "-c", script] if isinstance(script, str) else script,
        "workdir": str(Path.cwd()),
        "healthcheck": {"command": ["sh", "-c", check], **times, **health},
        "stop_signal": stop,
        "ports": ports,
    }
    build = {"platform": "here", "framework": "none", "device": "cpu", "tests": tests}
    Path("build.json").write_text(json.dumps({**build, "service": record}))
    Path("stack.lock").write_text(json.dumps({"platforms": {"here": None}}))
    return record


def smoke(*options, status=1, **env):
    printed = json.loads(run(*COMMAND, *options, status=status, env=env).stdout)
    return {check["name"]: check for check in printed["checks"]}


def statuses(checks):
    return [check["status"] for check in checks.values()]


def is_running(pid_file):
    stat = Path(f"/proc/{Path(pid_file).read_text().strip()}/stat")
    return stat.exists() and ") Z " not in stat.read_text()


def test_the_service_and_its_daemons_run_during_the_tests_and_not_after():
    daemon = "(setsid sleep 600 & echo $! > daemon)"
    alive = "kill -0 $(cat pid) $(cat daemon) && kill -0 $(cat daemon)"
    describe(f"trap 'touch stopped; exit' USR1; {daemon}; {SERVE}", [alive, alive], stop="SIGUSR1")
    assert list(smoke(status=0)) == ["service", "command-1", "command-2", "service-stop"]
    assert Path("stopped").exists() and not is_running("pid") and not is_running("daemon")


def test_a_chosen_test_gets_its_service():
    describe(tests=["false", "test -e ready"])
    assert list(smoke("--check=command-2", status=0)) == ["service", "command-2", "service-stop"]


def test_a_service_that_exits_fails_with_its_log_and_the_fault_for_repair():
    describe(f"echo loading; exec {RAISE}", ["true"])
    checks = smoke()
    assert statuses(checks) == ["failed", "not-run", "not-run"]
    assert "ended with exit status 1 before it was healthy" in checks["service"]["summary"]
    printed = SmokeOutput(build_id=None, device="cpu", checks=checks.values())
    (finding,) = report_of(printed, "id", "here", "sandbox").findings
    assert "loading" in finding.detail
    assert checks["service"]["faults"][0]["missing_module"] == "absent"


@pytest.mark.parametrize(
    ("health", "options", "said"),
    [
        ({"start_period": 0.1, "interval": 0.1, "retries": 2}, [], "0.3 s (start_period"),
        ({}, ["--timeout=0.3"], "0.3 s (--timeout)"),
        ({"check": "echo refused; sleep 600", "timeout": 0.2, "interval": 0.01}, [], "not end"),
    ],
)
def test_a_service_that_is_never_healthy_fails_with_both_logs(health, options, said):
    describe(**{"check": "echo refused; false", **health})
    check = smoke(*options)["service"]
    assert said in check["summary"] and check["faults"][0]["error"] == check["summary"]
    assert check["log"] == "--- the health check\nrefused\n--- the service\nlistening"
    assert not is_running("pid")


def test_a_long_wait_reports_progress(monkeypatch, capsys):
    monkeypatch.setattr(service, "_PROGRESS_SECONDS", 0.01)
    assert list(service._polling(0.05, "it"))[-1] >= 0.05
    assert "waiting for it: " in capsys.readouterr().err


def test_a_failed_test_shows_what_the_service_wrote_meanwhile():
    script = "echo early; touch ready; until [ -e asked ]; do sleep 0.02; done; "
    script += f"{RAISE}; touch answered; exec sleep 600"
    describe(script, ["touch asked; until [ -e answered ]; do sleep 0.02; done; echo 500; false"])
    checks = smoke()
    assert statuses(checks) == ["passed", "failed", "passed"]
    log = checks["command-1"]["log"]
    assert log.startswith("500\n--- the service\nTraceback") and "early" not in log
    assert checks["command-1"]["faults"][0]["missing_module"] == "absent"


def test_a_service_that_dies_during_the_tests_fails():
    describe(tests=["kill -9 $(cat pid); until grep -q ') Z ' /proc/$(cat pid)/stat; do :; done"])
    check = smoke()["service-stop"]
    assert "was killed by SIGKILL before it was stopped" in check["summary"]
    assert "listening" in check["log"]


def test_a_service_that_ignores_its_signal_fails_and_is_killed():
    describe(f"trap '' TERM; {SERVE}")
    assert "after SIGTERM" in smoke("--timeout=1")["service-stop"]["summary"]
    assert not is_running("pid")


def test_a_missing_program_is_named():
    describe(["no-such-server"])
    assert "no-such-server" in smoke()["service"]["summary"]


def test_another_process_cannot_pass_for_the_service():
    describe(check="true")
    assert "passes before the service has started" in smoke()["service"]["summary"]
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = f"{other.getsockname()[1]}/tcp"
        describe(ports=[port])
        check = smoke()["service"]
    assert check["status"] == "not-run" and f"uses port {port}" in check["summary"]
    assert not Path("pid").exists()
    smoke(status=0)


def test_only_rank_0_tests_the_service():
    describe(tests=["true"])
    printed = json.loads(run(*COMMAND, env={"WORLD_SIZE": 2, "RANK": 1}, status=1).stdout)
    assert [one["name"] for one in printed["skipped"]] == ["service", "command-1", "service-stop"]
    assert not Path("pid").exists()
    describe(f'test -z "$RANK" || exit; {SERVE}')
    smoke(status=0, WORLD_SIZE=2, RANK=0)


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_the_service_ends_with_the_runner(ending):
    os.mkfifo("alive")
    describe(f"exec > alive; {SERVE}", check="false")
    argv = ["env", "--default-signal=HUP", *COMMAND]
    with subprocess.Popen(argv) as runner, open("alive") as alive:
        assert alive.readline() == "listening\n"
        runner.send_signal(ending)
        assert alive.read() == ""


def test_a_health_check_whose_program_is_missing_fails_at_once():
    describe(check="no-such-curl localhost", interval=600)
    check = smoke()["service"]
    assert "packages.apt" in check["summary"] and "no-such-curl" in check["log"]
