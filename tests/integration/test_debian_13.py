"""Debian 13 as the base, from its real packages."""

from pathlib import Path

import pytest

from stackbuild.facts.tables import load_facts
from stackbuild.platforms import PLATFORMS, host_platform
from stackbuild.resolve.debian.resolver import DebianResolver
from stackbuild.workspace import open_workspace
from tests.support.archives import make_wheel
from tests.support.commands import report, run, write_stack
from tests.support.comparing import build_and_compare

# What the `cuda` section can add: compilers, RDMA and Open MPI.
FOR_CUDA = ["g++", "make", "ibverbs-providers", "ibverbs-utils", "librdmacm1", "openmpi-bin"]

pytestmark = pytest.mark.heavy


def added_by_name():
    facts = load_facts()
    names = {name for row in (*facts.needs, *facts.compilers) for name in row.apt}
    return sorted({*names, *FOR_CUDA})


@pytest.mark.parametrize("platform", PLATFORMS, ids=str)
def test_every_package_that_is_added_by_name_resolves(platform):
    base = load_facts().base("debian:13")
    with open_workspace() as workspace:
        resolver = DebianResolver(workspace, base.name, platform, "")
        lock, _ = resolver.solve(base, [*base.packages, *added_by_name()], security_updates=True)
    assert {"librdmacm1t64", "libglib2.0-0t64", "patchelf"} <= {deb.name for deb in lock.packages}


def test_it_is_reproducible_in_both_engines_and_apt_works_inside(docker):
    with open_workspace() as workspace:
        sources, settings = workspace.sources, workspace.settings
        mirrors = {
            "apt": [*sources.apt_mirrors("debian"), settings.debian_official][0],
            "apt_security": [
                *sources.apt_mirrors("debian-security"),
                settings.debian_official_security,
            ][0],
        }
    tag = f"cp39-cp39-manylinux1_{host_platform().machine}"
    name, wheel = make_wheel("mindspore", "2.0.0", {"mindspore/__init__.py": ""}, tag=tag)
    Path(name).write_bytes(wheel)
    packages = {"pip": [name], "apt": [*added_by_name(), "openssh-server"]}
    stack = write_stack(base="debian:13", user="trainer", packages=packages, mirrors=mirrors)
    report("build", stack)
    report("verify", stack)
    build_and_compare(stack, docker, buildkit="1")
    script = "apt-get update --error-on=any && apt-get install -y hello && hello"
    container = ("docker", "run", "--rm", "--network=host", "--user=0", "rendered")
    output = run(*container, "sh", "-ec", script, env=docker)
    assert "trixie-security" in output.stdout and "Hello, world!" in output.stdout
