"""A new accelerator needs its own files and an entry in the registry, and nothing else."""

import json

import pytest
from click.testing import CliRunner

from stackbuild import api
from stackbuild.accelerators.registry import ACCELERATORS, accelerator_named
from stackbuild.cli.main import cli
from stackbuild.engines.dockerfile.rendering import render_dockerfile
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import host_platform
from tests.accelerators.toy import Toy
from tests.support.commands import codes, report, write_stack
from tests.support.small_images import write_trainer


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(ACCELERATORS, "toy", Toy())


def invoke(*arguments):
    return CliRunner().invoke(cli, [str(word) for word in arguments], catch_exceptions=False)


def test_check_runs_its_rules(toy):
    assert invoke("check", write_stack(toy={"sdk": "2.0"})).exit_code == 0
    result = invoke("check", write_stack(toy={"sdk": "3.0"}), "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["code"]) == (1, "toy-mismatch")
    assert finding["where"] == "stack.yaml:6"
    assert codes(api.check_stacks(write_stack(toy={}, cuda={}))) == ["unsupported-device"]
    with pytest.raises(api.BadInput, match="did you mean `sdk`"):
        api.check_stacks(write_stack(toy={"skd": "2.0"}))
    assert "toy" in api.stack_schema()["properties"]


def test_the_lock_and_the_plan_have_its_parts(toy, mirror):
    for version in ("1.0", "2.0"):
        mirror.add_wheel("toy-runtime", version)
    api.lock_stack(write_stack(toy={}))
    stack = write_stack(toy={"sdk": "2.0"})
    with pytest.raises(api.Fault, match="toy"):
        api.lock_stack(stack, check=True)
    plan = make_plan(api.lock_stack(stack), host_platform())

    assert plan.lock.wheel_versions["toy-runtime"] == "2.0"
    assert plan.settings.env["PATH"].startswith("/opt/toy/bin:/opt/python/bin:")
    labels = plan.settings.labels
    assert (labels["stackbuild.device"], labels["stackbuild.toy-sdk"]) == ("toy", "2.0")
    assert plan.last_layer.files["etc/toy.conf"] == "fast\n"
    assert "toy:\n  sdk: '2.0'" in plan.last_layer.files["etc/stackbuild/stack.yaml"]
    assert "Toy SDK 2.0" in [step.title for step in plan.steps]
    assert "COPY --from=toy /opt/toy /opt/toy\n" in render_dockerfile(plan)


def test_run_prints_its_devices(toy):
    printed = invoke("run", write_stack(toy={}), "--print", "--cards", "1", "--", "true").stdout
    assert printed == "docker run --rm --network=host --shm-size=8g --device=/dev/toy1 stack true\n"
    assert "/dev/toy0" in invoke("run", "paddle-2.6-cpu", "--print", "--device", "toy").stdout


def test_doctor_probes_it(toy):
    assert api.examine_host().host.accelerators["toy"].driver == "7.0"


def test_an_unknown_name_raises():
    with pytest.raises(api.BadInput, match="cpu, cuda, ascend"):
        accelerator_named("rocm")
    with pytest.raises(api.BadInput):
        api.command_for_a_server("paddle-2.6-cpu", device="rocm")
    assert codes(report("check", write_stack(toy={}), status=2)) == ["unknown-key"]


def test_an_image_for_an_unknown_device_is_not_run_as_another(workspace):
    write_trainer(workspace, device="rocm")
    with pytest.raises(api.BadInput, match="rocm"):
        api.command_for_a_server("image.tar")
    with pytest.raises(api.BadInput, match="rocm"):
        api.smoke_test_image("image.tar")
