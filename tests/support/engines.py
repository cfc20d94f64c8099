"""A Docker daemon on its own socket, and storage of their own for Podman and Buildah."""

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
tmp_dir = "{folder}/tmp"
"""


def require(condition, what):
    """What is missing skips a test on a developer's machine, and fails it in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_programs(*names, root=False):
    require(not root or os.geteuid() == 0, "root")
    for name in names:
        require(shutil.which(name), name)


@contextmanager
def docker_daemon(folder):
    """Yields the variables that lead a client to it."""
    require_programs("dockerd", "docker", root=True)
    # Debian's client goes with Debian's daemon, and has BuildKit without a plugin.
    (folder / "bin").mkdir()
    client = "/usr/bin/docker" if Path("/usr/bin/docker").exists() else shutil.which("docker")
    (folder / "bin/docker").symlink_to(client)
    (folder / "client").mkdir()
    for name in ("daemon.json", "client/config.json"):
        (folder / name).write_text("{}")
    variables = {
        "DOCKER_HOST": f"unix://{folder}/sock",
        "DOCKER_CONFIG": str(folder / "client"),
        "PATH": f"{folder}/bin:{os.environ['PATH']}",
    }
    argv = ["dockerd", "--data-root", folder / "data", "--exec-root", folder / "exec"]
    argv += ["--pidfile", folder / "pid", "--host", variables["DOCKER_HOST"]]
    argv += ["--config-file", folder / "daemon.json"]
    argv += ["--iptables=false", "--bridge=none", "--ip-forward=false", "--ip-masq=false"]
    with (folder / "log").open("w") as log:
        daemon = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        for _ in range(240):
            info = subprocess.run([client, "info"], env=os.environ | variables, capture_output=True)
            if info.returncode == 0 or daemon.poll() is not None:
                break
            time.sleep(0.25)
        assert info.returncode == 0, (folder / "log").read_text()
        yield variables
    finally:
        daemon.terminate()
        daemon.wait(120)
        _remove(folder)


@contextmanager
def podman_storage(folder):
    require_programs("podman", "buildah", "runc", root=True)
    (folder / "containers.conf").write_text(_CONTAINERS_CONF.format(folder=folder))
    storage = f'[storage]\ndriver="overlay"\ngraphroot="{folder}/data"\nrunroot="{folder}/run"\n'
    (folder / "storage.conf").write_text(storage)
    try:
        yield {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "BUILDAH_ISOLATION": "chroot",
        }
    finally:
        _remove(folder)


def _remove(folder):
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
    for mount in sorted(mounts, reverse=True):
        if mount.startswith(f"{folder}/"):
            subprocess.run(["umount", "--lazy", mount], check=True)
    shutil.rmtree(folder)


def path_with(*programs):
    """A PATH that has these programs and no other."""
    Path("bin").mkdir()
    for name in ("env", "sh", "taskset", "unshare", "mount", *programs):
        Path("bin", name).symlink_to(shutil.which(name))
    return Path("bin").absolute()


FOREIGN = ARM64 if host_platform() == AMD64 else AMD64
