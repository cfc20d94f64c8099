"""Provides a private Docker daemon, and private storage for Podman and Buildah."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from stackbuild.platforms import AMD64, ARM64, host_platform

_CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{directory}/tmp"
"""


def require(condition, what):
    """Unless `condition` holds, skip the test on a developer's machine, and fail it in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_programs(*names, root=False):
    require(not root or os.geteuid() == 0, "root")
    for name in names:
        require(shutil.which(name), name)


@contextmanager
def docker_daemon(directory, *, bridge=False):
    """Start a Docker daemon, and yield the environment variables that point a client to it.

    With `bridge`, the daemon can publish ports. It then has a network of its own, with no way out,
    so that it does not change the host's. `in_network_of` runs a command there.
    """
    require_programs("dockerd", "docker", root=True)
    # Debian's client matches Debian's daemon, and supports BuildKit without a plugin.
    (directory / "bin").mkdir()
    client = "/usr/bin/docker" if Path("/usr/bin/docker").exists() else shutil.which("docker")
    (directory / "bin/docker").symlink_to(client)
    (directory / "client").mkdir()
    for name in ("daemon.json", "client/config.json"):
        (directory / name).write_text("{}")
    variables = {
        "DOCKER_HOST": f"unix://{directory}/sock",
        "DOCKER_CONFIG": str(directory / "client"),
        "PATH": f"{directory}/bin:{os.environ['PATH']}",
    }
    argv = ["dockerd", "--data-root", directory / "data", "--exec-root", directory / "exec"]
    argv += ["--pidfile", directory / "pid", "--host", variables["DOCKER_HOST"]]
    argv += ["--config-file", directory / "daemon.json"]
    argv += ["--iptables=false", "--ip-forward=false", "--ip-masq=false"]
    if bridge:
        require_programs("ip", "nsenter", "unshare")
        argv = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *argv]
    else:
        argv.append("--bridge=none")
    with (directory / "log").open("w") as log:
        daemon = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        for _ in range(240):
            info = subprocess.run([client, "info"], env=os.environ | variables, capture_output=True)
            if info.returncode == 0 or daemon.poll() is not None:
                break
            time.sleep(0.25)
        assert info.returncode == 0, (directory / "log").read_text()
        yield variables
    finally:
        daemon.terminate()
        daemon.wait(120)
        _remove(directory)


def in_network_of(docker):
    """Return the wrapper command that reaches the published ports of a daemon with a bridge."""
    pid = Path(docker["DOCKER_HOST"].removeprefix("unix://")).with_name("pid").read_text()
    return ("nsenter", f"--net=/proc/{pid.strip()}/ns/net")


@contextmanager
def podman_storage(directory):
    require_programs("podman", "buildah", "runc", root=True)
    (directory / "containers.conf").write_text(_CONTAINERS_CONF.format(directory=directory))
    storage = (
        f'[storage]\ndriver="overlay"\ngraphroot="{directory}/data"\nrunroot="{directory}/run"\n'
    )
    (directory / "storage.conf").write_text(storage)
    try:
        yield {
            "CONTAINERS_CONF": str(directory / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(directory / "storage.conf"),
            "BUILDAH_ISOLATION": "chroot",
        }
    finally:
        _remove(directory)


def _remove(directory):
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
    for mount in sorted(mounts, reverse=True):
        if mount.startswith(f"{directory}/"):
            subprocess.run(["umount", "--lazy", mount], check=True)
    shutil.rmtree(directory)


def path_with(*programs):
    """Return a directory for PATH with only `programs` and a few basic tools."""
    Path("bin").mkdir()
    for name in ("env", "sh", "taskset", "unshare", "mount", *programs):
        Path("bin", name).symlink_to(shutil.which(name))
    return Path("bin").absolute()


FOREIGN = ARM64 if host_platform() == AMD64 else AMD64
