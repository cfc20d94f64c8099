"""Builds a rendered Dockerfile, and compares its image with the native engine's."""

import fnmatch
import json
import os
import subprocess
from pathlib import Path

from tests.support.commands import report, run, stackbuild
from tests.support.images import tar_listing

SITE = "/opt/python/lib/python3.*/site-packages"
ALLOWED_DIFFERENCES = {
    "/opt/python/lib/*/__pycache__/*.pyc": "content: it follows the state of the compiling process",
    f"{SITE}/*.dist-info/INSTALLER": "content: it names pip or stackbuild",
    f"{SITE}/*.dist-info/RECORD": "content: only stackbuild's lists the bytecode",
    f"{SITE}/*.dist-info/REQUESTED": "extra: pip marks what its requirements file names",
    "/opt/python/conda-meta/*.json": "content: only stackbuild's lists the bytecode",
    "/usr/local/bin/stackbuild-env": "extra: it sets the variables that ENV cannot",
}


def files_of(tag, docker):
    name = run("docker", "create", tag, env=docker).stdout.strip()
    argv = ["docker", "export", name]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=os.environ | docker) as export:
        listing = tar_listing(export.stdout)
        export.stdout.read()
    run("docker", "rm", name, env=docker)
    return listing


def launchers_of(tag, docker):
    """Return the entry point scripts as allowed differences: pip and stackbuild write their own."""
    command = f"cat {SITE}/*.dist-info/entry_points.txt"
    shell = ("docker", "run", "--rm", "--network=none", "--entrypoint=sh", tag)
    lines = run(*shell, "-c", command, env=docker)
    names = {line.split("=")[0].strip() for line in lines.stdout.splitlines() if "=" in line}
    return {f"/opt/python/bin/{name}": "content:" for name in (*names, "pip3.*")}


def unexplained_differences(native, built, allowed):
    found = {}
    for path in native.keys() | built.keys():
        one, other = native.get(path), built.get(path)
        if one == other:
            continue
        kind = "extra:" if not one else "content:" if other and one[:-1] == other[:-1] else "other"
        reasons = (why for pattern, why in allowed.items() if fnmatch.fnmatch(path, pattern))
        if not any(why.startswith(kind) for why in reasons):
            found[path] = (one, other)
    return found


def build_and_compare(stack, docker, buildkit, edit=lambda text: text, may_grow=1.02):
    report("build", stack, "--load", "--tag", "native", env=docker)
    stackbuild("render", stack, "-o", "out", umask=0o077)
    Path("out/Dockerfile").write_text(edit(Path("out/Dockerfile").read_text()))
    build = ("docker", "build", "--network", "none", "--tag", "rendered", "out")
    run(*build, env={**docker, "DOCKER_BUILDKIT": buildkit})

    native, rendered = files_of("native", docker), files_of("rendered", docker)
    allowed = {**ALLOWED_DIFFERENCES, **launchers_of("native", docker)}
    differences = unexplained_differences(native, rendered, allowed)
    assert not differences, differences
    archives = [path for path in rendered if path.endswith((".deb", ".whl", ".conda", ".tar.bz2"))]
    own_wheels = ("/ensurepip/", "/test/", "/usr/local/Ascend/")
    assert [path for path in archives if not any(part in path for part in own_wheels)] == []
    # The size shows that they are not in a lower layer either, hidden by a whiteout.
    one, other = json.loads(run("docker", "inspect", "native", "rendered", env=docker).stdout)
    assert other["Size"] < one["Size"] * may_grow
    for key in ("User", "WorkingDir", "Cmd", "Labels"):
        assert (one["Config"][key] or "/") == (other["Config"][key] or "/")
