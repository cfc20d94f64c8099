"""Real images through a real registry, with TLS and a password, to real engines."""

import json
import shutil
from pathlib import Path

import pytest

from stackbuild.platforms import host_platform
from tests.support.archives import make_wheel
from tests.support.commands import codes, report, run, stackbuild, write_stack
from tests.support.small_stack import copy_framework_wheel, write_stack_like

STACK = "mindspore-2.0-cpu"


@pytest.mark.heavy
@pytest.mark.parametrize("format", ["oci", "docker"])
def test_from_candidate_to_promoted_to_docker_and_podman(
    secure_registry, name, format, docker, podman
):
    env = docker | secure_registry.variables
    image_id = report("build", STACK)["image_id"]
    target = f"{secure_registry.host}/{name}:1.0"
    pushed = report(
        "push",
        STACK,
        target,
        "--candidate",
        "--format",
        format,
        "--platform",
        host_platform(),
        env=env,
    )
    candidate = target.replace(":1.0", f":{pushed['tag']}")
    assert pushed["digest"] in run("docker", "pull", candidate, env=env).stdout
    smoke = run(
        "docker",
        "run",
        "--rm",
        "--network=none",
        candidate,
        "stackbuild-smoke",
        "--json",
        env=env,
    )
    run("docker", "rmi", candidate, env=env)
    Path("job.log").write_text(smoke.stderr + smoke.stdout)

    env |= {"STACKBUILD_CACHE": "of another host"}
    stackbuild("promote", candidate, env=env, status=1)
    assert (
        report("promote", candidate, "--evidence", "job.log", env=env)["digest"] == pushed["digest"]
    )
    assert json.loads(secure_registry.skopeo(f"docker://{target}"))["Digest"] == pushed["digest"]
    login = (
        "--authfile",
        secure_registry.directory / "client/config.json",
        "--cert-dir",
        secure_registry.directory / "certs",
    )
    run("podman", "pull", *login, target, env=podman)
    (seen,) = json.loads(run("podman", "inspect", target, env=podman).stdout)
    run("podman", "rmi", target, env=podman)
    assert (seen["Digest"], f"sha256:{seen['Id']}") == (pushed["digest"], image_id)


def test_no_audit_does_not_get_a_broken_image_through_the_gate(small, registry, name):
    keys = {"pip": [copy_framework_wheel(small)], "run": ["rm /opt/python/bin/python3.9"]}
    stack, target = write_stack_like(small, **keys), f"{registry.host}/{name}"
    refused = report("build", stack, "--no-audit", "--push", target, status=1)
    assert "it failed its audit (no-python" in refused["findings"][-1]["message"]
    pushed = report("build", stack, "--no-audit", "--push", target, "--untested")["push"]
    assert (pushed["status"], pushed["images"][0]["proved"]["audit"]) == ("untested", "failed")


def test_a_changed_pin_uploads_its_layer_and_small_change(small, registry, name):
    framework = Path(shutil.copy(next(small.path.parent.glob("*.whl")), ".")).name
    shutil.copy(small.path.with_suffix(".lock"), "stack.lock")

    def uploaded(version):
        filename, wheel = make_wheel("extra", version)
        Path(filename).write_bytes(wheel)
        packages = {"pip": [framework, filename], "apt": ["fontconfig"]}
        write_stack(base="debian:11", packages=packages)
        return sent()

    def sent():
        options = ("--no-audit", "--push", f"{registry.host}/{name}", "--untested")
        blobs = report("build", "stack.yaml", *options)["push"]["blobs"]
        return {blob["title"]: blob["size"] for blob in blobs if blob["fate"] != "present"}

    assert "debian:11" in uploaded("1.0")
    changed = uploaded("2.0")
    assert changed.pop("the config") + changed.pop("stack, lock and smoke tests") < 100_000
    assert len(changed) == 1 and sent() == {}
    closed = report(
        "build", "stack.yaml", "--no-audit", "--push", f"{registry.host}/{name}:2", status=1
    )
    assert codes(closed)[-1] == "untested" and registry.tags(name) == ["latest"]
