"""The TensorFlow stacks from their real packages, with no GPU."""

import pytest

from stackbuild.platforms import AMD64, host_platform
from tests.support import hosts
from tests.support.commands import report, stackbuild
from tests.support.real_packages import child

pytestmark = pytest.mark.heavy

CPU, CUDA = "tensorflow-2.22-cpu", "tensorflow-2.22-cuda12.9"
on_amd64 = pytest.mark.skipif(host_platform() != AMD64, reason="the stack is for amd64")

# TensorFlow calls this function before it registers a GPU. Its absl::Status is 1 for success.
OPEN_LIBRARIES = """
import ctypes, tensorflow
library, status = ctypes.CDLL("libtensorflow_framework.so.2"), ctypes.c_uint64()
library._ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv(ctypes.byref(status))
print(status.value == 1)
"""


def summaries_of(result):
    return {check["name"]: check["summary"] for check in result["checks"]}


def test_the_cpu_stack_audits_clean_trains_and_compiles():
    report("build", CPU, "--locked")
    assert {finding["severity"] for finding in report("audit", CPU)["findings"]} <= {"note"}
    summaries = summaries_of(report("build", child(CPU, "compile: true"), "--test"))
    assert summaries["train"].endswith("as in numpy") and "imports" in summaries
    assert summaries["all-reduce"].endswith("over 2 ranks")
    assert "compiled by XLA" in summaries["compile"]


@on_amd64
def test_the_cuda_stack_audits_clean_and_loads_its_pins():
    report("build", CUDA, "--locked")
    findings = report("audit", CUDA, "--gpu", "H100")["findings"]
    assert {finding["severity"] for finding in findings} <= {"note"}
    summaries = summaries_of(report("test", CUDA, "--device", "cpu"))
    assert summaries["libraries"].endswith("cuDNN 9.10.2, NCCL 2.30.7, as locked")


@on_amd64
def test_tensorflow_itself_finds_the_libraries_that_it_needs_for_a_gpu():
    for stack, expected in {CUDA: "True\n", CPU: "False\n"}.items():
        report("build", stack, "--locked")
        assert stackbuild("run", stack, "--", "python", "-c", OPEN_LIBRARIES).stdout == expected


@on_amd64
def test_a_driver_with_no_gpu_behind_it_passes_nothing_on_the_cpu(linker):
    driver = linker.library("driver/libcuda.so.1", source=hosts.DRIVER).parent.absolute()
    report("build", CUDA, "--locked")
    volume = f"{driver}:/usr/local/nvidia/lib64"
    command = ("stackbuild-smoke", "--json", "--check=train")
    (check,) = report("run", CUDA, "-v", volume, "--", *command, status=1)["checks"]
    assert "finds no GPU" in check["summary"]
