"""The JAX stacks from their real packages, with no card."""

import pytest

from stackbuild.platforms import AMD64, host_platform
from tests.support import hosts
from tests.support.commands import report, run

pytestmark = pytest.mark.heavy

CUDA = "jax-0.10-cuda12.9"
on_amd64 = pytest.mark.skipif(host_platform() != AMD64, reason="the stack is for amd64")


def test_the_cpu_stack_trains():
    result = report("build", "jax-0.10-cpu", "--locked", "--test")
    summaries = {check["name"]: check["summary"] for check in result["checks"]}
    assert result["passed"] and summaries["train"].endswith("as in numpy")
    assert summaries["all-reduce"].endswith("over 2 ranks")


def test_the_cpu_stack_needs_no_host_name_no_account_and_no_writable_root(docker):
    report("build", "jax-0.10-cpu", "--locked", "--load", env=docker)
    options = ("--rm", "--network=none", "--read-only", "--user=4321:4321")
    printed = run("docker", "run", *options, "jax-0.10-cpu", "stackbuild-smoke", env=docker).stdout
    assert "over 2 ranks" in printed


@on_amd64
def test_the_cuda_stack_audits_clean_and_loads_its_pins():
    report("build", CUDA, "--locked")
    findings = report("audit", CUDA, "--gpu", "H100")["findings"]
    assert {finding["severity"] for finding in findings} <= {"note"}
    checks = report("test", CUDA, "--device", "cpu")["checks"]
    summaries = {check["name"]: check["summary"] for check in checks}
    assert summaries["libraries"].endswith("cuDNN 9.10.2, NCCL 2.29.3, as locked")


@on_amd64
def test_a_driver_with_no_card_behind_it_passes_nothing_on_the_cpu(linker):
    driver = linker.library("driver/libcuda.so.1", source=hosts.DRIVER).parent.absolute()
    report("build", CUDA, "--locked")
    volume = f"{driver}:/usr/local/nvidia/lib64"
    checks = report("run", CUDA, "-v", volume, "--", "stackbuild-smoke", status=1)["checks"]
    not_failed = [check["name"] for check in checks if check["status"] != "failed"]
    assert not_failed == ["versions", "imports"]
