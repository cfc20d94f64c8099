"""A real service: its settings in both engines, its tests, its ports, and any uid."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.integration.conftest import AWKWARD, Built
from tests.support.commands import STACKBUILD, report, run, stackbuild
from tests.support.comparing import build_and_compare
from tests.support.engines import docker_daemon, in_network_of
from tests.support.small_stack import write_stack_like

GET = (
    "import sys, urllib.request as u; "
    "print(u.build_opener(u.ProxyHandler({})).open(sys.argv[1]).read().decode())"
)
PAGE = "http://127.0.0.1:8000/page"
ODD_VOLUME = "/var/lib/a $b'\""
KEYS = {
    "framework": "none",
    "user": "trainer",
    "workdir": "/srv/app",
    "files": [{"from": "site", "to": "/srv/app"}],
    "entrypoint": "python -u -m http.server",
    "command": ["8000"],
    "ports": [8000, "53/udp"],
    "volumes": ["/mnt", ODD_VOLUME],
    "labels": {"org.example.Text": AWKWARD},
    "healthcheck": {
        "command": ["python", "-c", GET, PAGE],
        "interval": "1m1.5s",
        "timeout": "9s",
        "start_period": "250ms",
        "retries": 5,
    },
    "stop_signal": "INT",
    "tests": [f"python -c {shlex.quote(GET)} {PAGE} | grep hello"],
}
SETTINGS = {
    "Entrypoint": ["/usr/local/bin/stackbuild-entrypoint", "python", "-u", "-m", "http.server"],
    "Cmd": ["8000"],
    "ExposedPorts": {"8000/tcp": {}, "53/udp": {}},
    "Volumes": {"/mnt": {}, ODD_VOLUME: {}},
    "Healthcheck": {
        "Test": ["CMD", "python", "-c", GET, PAGE],
        "Interval": 61_500_000_000,
        "Timeout": 9_000_000_000,
        "StartPeriod": 250_000_000,
        "Retries": 5,
    },
    "StopSignal": "SIGINT",
}
CHECKS = ["versions", "imports", "service", "command-1", "service-stop"]


@pytest.fixture(scope="module")
def engine():
    with docker_daemon(Path(tempfile.mkdtemp(prefix="docker")), bridge=True) as variables:
        yield variables


@pytest.fixture(scope="module")
def service(small, engine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("service")
    (directory / "site").mkdir()
    (directory / "site/page").write_text("hello")
    path = write_stack_like(small, directory, name="service", **KEYS)
    return Built(path, report("build", path, "--load", "--no-audit", env=engine))


def config_of(tag, engine):
    return json.loads(run("docker", "inspect", tag, env=engine).stdout)[0]["Config"]


def assert_has_the_settings(config):
    assert {key: config.get(key) for key in SETTINGS} == SETTINGS
    assert config["Labels"]["org.example.Text"] == AWKWARD


def in_docker(engine, *words, **options):
    return run("docker", "run", "--rm", "--network=none", *words, env=engine, **options)


def passed(printed):
    return [check["name"] for check in printed["checks"] if check["status"] == "passed"]


def wait_until_nothing_is_left(engine):
    for _ in range(600):
        left = run("docker", "ps", "-aq", env=engine).stdout
        left += run("docker", "volume", "ls", "-q", env=engine).stdout
        if not left:
            break
        time.sleep(0.1)
    assert not left


@contextmanager
def serving(argv, env):
    """Start the service with the command `argv`, and yield its process once it listens."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(argv, env=os.environ | env, **options) as process:
        try:
            assert process.stdout.readline().startswith(b"Serving HTTP")
            yield process
        finally:
            process.terminate()


def test_docker_reads_the_same_settings_from_the_image_and_the_dockerfile(service, engine):
    assert_has_the_settings(config_of("service", engine))
    stackbuild("render", service.path, "-o", "out", "--dockerfile-only")
    settings = re.search("^EXPOSE.*", Path("out/Dockerfile").read_text(), re.DOTALL | re.MULTILINE)
    Path("out/Dockerfile").write_text(f"FROM scratch\n{settings[0]}")
    run("docker", "build", "--tag=settings", "out", env=engine)
    assert_has_the_settings(config_of("settings", engine))


def test_the_smoke_tests_pass_under_any_uid_on_a_read_only_root(service, engine):
    words = ("--read-only", "--user=4321:4321", "service", "stackbuild-smoke")
    assert passed(json.loads(in_docker(engine, *words, "--json").stdout)) == CHECKS
    record = in_docker(engine, "--entrypoint=cat", "service", "/etc/stackbuild/build.json").stdout
    assert json.loads(record)["service"]["ports"] == ["8000/tcp", "53/udp"]
    refusal = in_docker(engine, "--ipc=none", *words, status=2)
    assert "--tmpfs /tmp" in refusal.stderr


@pytest.mark.parametrize("user", ["1000:1000", "4321:0"])
def test_the_user_and_any_uid_of_group_0_can_write(service, engine, user):
    script = """
        touch ./new "$HOME/new" /mnt/new "$1/new"
        python -c 'import getpass, pathlib; (pathlib.Path.home() / getpass.getuser()).touch()'
        mkdir -p /home/trainer/.local/bin && ln -s /bin/true /home/trainer/.local/bin/tool && tool
    """
    words = (f"--user={user}", "--entrypoint=sh", "service", "-ec", script, "sh", ODD_VOLUME)
    assert in_docker(engine, *words).stderr == ""


def test_a_published_port_answers_until_stackbuild_is_killed(service, engine):
    options = ["-p", "127.0.0.1:8080:8001", "--user", "4321", "--workdir", "/srv", "--", "8001"]
    with serving([*STACKBUILD, "run", service.path, *options], engine) as process:
        url = "http://127.0.0.1:8080/app/page"
        assert run(*in_network_of(engine), sys.executable, "-c", GET, url).stdout == "hello\n"
        os.killpg(process.pid, signal.SIGKILL)
    wait_until_nothing_is_left(engine)


@pytest.mark.heavy
def test_the_sandbox_tests_an_image_whose_entrypoint_is_not_ours(service, engine):
    Path("Dockerfile").write_text('FROM service\nENTRYPOINT ["false"]')
    run("docker", "build", "--tag=derived", ".", env=engine)
    run("docker", "save", "derived", "-o", "derived.tar", env=engine)
    assert passed(report("test", "derived.tar", "--runtime=sandbox")) == CHECKS


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", ["sandbox", "docker", "podman"])
def test_each_runtime_tests_and_runs_a_service(service, engine, podman, runtime):
    # Podman's bridge must not be made on the host.
    place = {"env": engine | podman, "before": in_network_of(engine)}
    assert passed(report("test", service.path, f"--runtime={runtime}", **place)) == CHECKS
    words = ("run", service.path, f"--runtime={runtime}")
    assert "usage: server.py" in stackbuild(*words, "--", "--help", **place).stdout
    options = ("--user=7:8", "--workdir=/mnt", "--entrypoint=sh", "--", "-c", "id -u; id -g; pwd")
    assert stackbuild(*words, *options, **place).stdout == "7\n8\n/mnt\n"
    if runtime != "sandbox":
        name = (
            "service"
            if runtime == "docker"
            else f"localhost/stackbuild-run:{service.report['image_id'][7:23]}"
        )
        line = stackbuild(*words, "--print", f"--reference={name}", *options).stdout
        assert run(*place["before"], "sh", "-c", line, env=place["env"]).stdout == "7\n8\n/mnt\n"


@pytest.mark.heavy
def test_a_closed_terminal_stops_the_container(service, engine):
    argv = ["env", "--default-signal=HUP", *STACKBUILD, "run", service.path, "--runtime=docker"]
    with serving(argv, engine) as process:
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait() == 128 + signal.SIGHUP
    wait_until_nothing_is_left(engine)


@pytest.mark.heavy
def test_a_daemon_without_a_bridge_is_not_asked_to_publish(service, docker):
    result = stackbuild("run", service.path, "--runtime=docker", "-p8000", env=docker, status=3)
    assert "no bridge network" in result.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("buildkit", ["0", "1"])
def test_the_rendered_image_is_the_same_service(service, engine, buildkit):
    build_and_compare(service.path, engine, buildkit)
    config = config_of("rendered", engine)
    assert_has_the_settings(config)
    assert sorted(config["Env"]) == sorted(config_of("native", engine)["Env"])
    printed = in_docker(engine, "rendered", "stackbuild-smoke", "--json").stdout
    assert passed(json.loads(printed)) == CHECKS


@pytest.mark.parametrize("user", ["trainer", "4321:4321"])
def test_the_sandbox_denies_what_docker_denies(service, engine, user):
    script = """
        for path in /new /var/log/new /opt/python/new /root/new /tmp/new ./new /mnt/new; do
            touch "$path" 2>/dev/null && echo "$path"
        done
        cat /etc/shadow 2>/dev/null; cat page
    """
    command = ("run", service.path, f"--user={user}", "--entrypoint=sh", "-v", ".:/a/b:ro")
    sandbox, docker = (
        stackbuild(*command, f"--runtime={name}", "--", "-c", script, env=engine).stdout
        for name in ("sandbox", "docker")
    )
    assert sandbox == docker and "/tmp/new" in sandbox and "/var/log" not in sandbox
