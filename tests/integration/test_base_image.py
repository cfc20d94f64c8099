"""Real builds on a base image from a real registry."""

import json
import shutil
from pathlib import Path

import pytest

from stackbuild.lookup.image_ref import parse_image_ref
from stackbuild.lookup.images import find_image
from stackbuild.oci.image import assemble
from stackbuild.platforms import host_platform
from stackbuild.workspace import open_workspace
from tests.support import cann_stand_in
from tests.support.commands import codes, report, run, stackbuild, write_stack
from tests.support.comparing import build_and_compare
from tests.support.engines import require_programs
from tests.support.small_images import write_archive

pytestmark = pytest.mark.heavy


@pytest.fixture
def debian(small, registry, name):
    """Debian 11 alone, as an image that another tool pushed."""
    require_programs("skopeo")
    with open_workspace() as workspace:
        first = find_image(workspace, parse_image_ref(small.path), None).layers[:1]
        settings = {"Env": ["PATH=/usr/bin:/bin", "FROM_BASE=kept"], "User": "nobody"}
        write_archive(
            workspace, "base.tar", [assemble(host_platform().arch, first, settings=settings)]
        )
    reference = f"{registry.host}/{name}:base"
    run(
        "skopeo", "copy", "--dest-tls-verify=false", "oci-archive:base.tar", f"docker://{reference}"
    )
    return reference


def test_packages_on_a_base_repeat_and_match_the_dockerfiles(small, debian, docker):
    wheel = shutil.copy(next(small.path.parent.glob("*.whl")), ".")
    packages = {"pip": [Path(wheel).name], "apt": ["hello", "openssh-server", "fontconfig"]}
    stack = write_stack(base={"image": debian}, packages=packages, user="trainer")
    built = report("build", stack)
    program = (
        "hello; echo $FROM_BASE $(id -un); ls /etc/ssh | grep -c _key; python -c 'import mindspore'"
    )
    assert (
        stackbuild("run", stack, "--", "sh", "-c", program).stdout
        == "Hello, world!\nkept trainer\n0\n"
    )
    stackbuild("test", stack, "--check=versions")
    assert report("verify", stack)["reproducible"]

    pushed = report("push", stack, debian.replace(":base", "-child"), "--untested")
    assert [blob["fate"] for blob in pushed["blobs"] if "layer-1" in blob["title"]] == ["mounted"]

    bundle = report("bundle", stack)["bundle"]
    offline = ("unshare", "--user", "--map-root-user", "--net")
    again = report("build", bundle, before=offline, env={"STACKBUILD_CACHE": "empty"})
    assert again["digest"] == built["digest"]
    build_and_compare(stack, docker, "0", may_grow=1.1)


def test_mindspore_on_a_base_that_has_cann(server, registry, name, docker):
    installers = cann_stand_in.publish(server)
    own = f"extends: mindspore-2.0-ascend\nplatforms: [{host_platform().arch}]\n"
    Path("first.yaml").write_text(f"{own}ascend: {{installers: '{installers}'}}")
    report("build", "first.yaml", "--accept-eula", "--load", env=docker)
    Path("Dockerfile").write_text(
        "FROM first AS first\nUSER root\nRUN rm -r /opt/python /etc/stackbuild\n"
        "FROM scratch\nCOPY --from=first / /\nENV ASCEND_SLOG_PRINT_TO_STDOUT=0\n"
    )
    base = f"{registry.host}/{name}:cann"
    run("docker", "build", "--network=none", "--tag", base, ".", env=docker)
    run("docker", "push", base, env=docker)

    Path("second.yaml").write_text(f"{own}base: {{image: '{base}'}}")
    assert "eula" not in codes(report("build", "second.yaml"))
    assert (
        "cann" not in json.loads(Path("second.lock").read_text())["platforms"][str(host_platform())]
    )
    program = (
        "import os, te.version as v; print(v.version, os.environ['ASCEND_SLOG_PRINT_TO_STDOUT'])"
    )
    assert (
        stackbuild("run", "second.yaml", "--", "python", "-c", program).stdout == "6.3.0.1.241 0\n"
    )
    checks = ("--check=versions", "--check=train")
    assert report("test", "second.yaml", "--device=cpu", *checks)["passed"]
