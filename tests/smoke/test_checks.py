"""Each check of the smoke tests, passing and failing, on mock frameworks."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stackbuild import resources
from tests.support import fake_mindspore, fake_onnxruntime, hosts, numpy_framework
from tests.support.commands import codes, report, run, stackbuild

COMMAND = (sys.executable, "smoke_tests", "--json", "--records=.")


@pytest.fixture(autouse=True)
def image(own_directory, monkeypatch):
    shutil.copytree(resources.SMOKE_TESTS, "smoke_tests")
    shutil.copy(numpy_framework.__file__, "smoke_tests/frameworks/numeric.py")
    shutil.copy(fake_mindspore.__file__, "mindspore.py")
    Path("mindspore-2.0.0.dist-info").mkdir()
    Path("mindspore-2.0.0.dist-info/METADATA").write_text("Name: MindSpore\nVersion: 2.0.0")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    describe()


def describe(locked="2.0.0", cuda=None, **build):
    part = {
        "wheels": [{"name": "mindspore", "version": locked}],
        "conda": [],
        "debian": {"packages": []},
    }
    Path("stack.lock").write_text(
        json.dumps({"platforms": {"here": part | ({"cuda": cuda} if cuda else {})}})
    )
    usual = {"platform": "here", "framework": "numeric", "build_id": "id", "device": "cpu"}
    Path("build.json").write_text(json.dumps(usual | build))


@pytest.fixture
def gpu(linker, monkeypatch):
    linker.library("driver/libcuda.so.1", source=hosts.DRIVER)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("driver").absolute()))
    describe(device="cuda")


def smoke(*options, status=0, **env):
    printed = json.loads(run(*COMMAND, *options, env=env, status=status).stdout)
    assert printed["passed"] == (status == 0)
    return printed


def failure(check, *options, **env):
    (result,) = smoke(f"--check={check}", *options, status=1, **env)["checks"]
    assert result["status"] == "failed"
    return result["summary"]


def test_a_working_framework_passes_every_check():
    describe(tests=['test "$STACKBUILD_DEVICE" = cpu'])
    printed = smoke("--output=report.json")
    names = "versions vendor-check float32 train epochs memory checkpoint all-reduce command-1"
    assert [check["name"] for check in printed["checks"]] == names.split()
    assert printed["complete"] and json.loads(Path("report.json").read_text()) == printed


def test_a_failed_collective_names_a_host_name_that_does_not_resolve():
    Path("sitecustomize.py").write_text(
        "import socket\n"
        "def fail(*arguments): raise socket.gaierror\n"
        "socket.gethostname, socket.getaddrinfo = lambda: 'nameless', fail\n"
    )
    assert "the host name nameless does not resolve" in failure("all-reduce", FAULT="alone")


def test_a_report_tells_its_rank_and_the_size_of_its_job():
    printed = smoke("--check=versions", WORLD_SIZE="4", RANK="2")
    assert (printed["rank"], printed["ranks"]) == (2, 4)
    assert "ranks" not in smoke("--check=versions")


def test_a_report_lists_the_packages_that_are_newer_than_the_build():
    assert smoke("--check=versions")["installed_later"] == []
    os.utime("build.json", (0, 0))
    assert f"pytest-{pytest.__version__}" in smoke("--check=versions")["installed_later"]


@pytest.mark.parametrize(
    ("fault", "check", "text"),
    [
        ("product", "float32", "matrix product differs"),
        ("convolution", "float32", "convolution differs"),
        ("batches", "float32", "the batched product differs"),
        ("outer product", "float32", "the batched outer product differs"),
        ("no compiler", "float32", "Failed to find C compiler"),
        ("attention", "float32", "the attention differs"),
        ("fused attention", "float32", "the fused attention differs"),
        ("nan", "train", "not finite"),
        ("frozen", "train", "did not move"),
        ("gradient", "train", "weights differ from numpy"),
        ("loss", "train", "losses"),
        ("worker", "epochs", "terminated abruptly"),
        ("evaluation", "epochs", "evaluation gives"),
        ("leak", "memory", "the host's memory keeps growing"),
        ("device leak", "memory", "the device's memory keeps growing"),
        ("checkpoint", "checkpoint", "still have their initial values"),
        ("sum", "all-reduce", "wrong sum"),
        ("alone", "all-reduce", "this one sees 1"),
        ("unsynchronised", "all-reduce", "weights differ"),
        *([("no workers", "epochs", "not by workers")] if os.cpu_count() > 1 else []),
    ],
)
def test_each_fault_fails_its_check(fault, check, text):
    assert text in failure(check, FAULT=fault)


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ("run_check", "did not print"),
        ("device", "platform [CPU]"),
        ("segfault", "SIGSEGV"),
        ("exit", "ended early"),
        ("import", "ANTIALIAS"),
        ("hang", "did not end"),
    ],
)
def test_the_vendors_check_is_read(fault, text):
    describe(framework="mindspore")
    assert text in failure(
        "vendor-check", f"--timeout={1 if fault == 'hang' else 300}", FAULT=fault
    )


def test_a_hung_rank_leaves_nothing_running():
    stray = Path("stray").absolute()
    with subprocess.Popen(
        [*COMMAND, "--check=all-reduce"],
        env=os.environ | {"FAULT": "hung rank", "STRAY": str(stray)},
    ) as process:
        while process.poll() is None and not (stray.exists() and stray.read_text()):
            pass
        process.terminate()
    assert not Path("/proc", stray.read_text()).exists()
    assert "did not end" in failure("all-reduce", "--timeout=2", FAULT="hung rank", STRAY=stray)
    assert not Path("/proc", stray.read_text()).exists()


def test_a_stacks_own_command_and_its_versions():
    describe(locked="2.1.0", tests=["echo why; exit 4"])
    assert "exit status 4" in failure("command-1")
    assert failure("versions") == "mindspore is locked at 2.1.0, but 2.0.0 is installed"


def test_a_command_that_hangs_or_crashes_is_named():
    describe(tests=["sleep 778", "kill -SEGV $$"])
    hung, crashed = smoke("--check=command-1", "--check=command-2", "--timeout=2", status=1)[
        "checks"
    ]
    assert hung["summary"].startswith("`sleep 778` did not end")
    assert crashed["summary"] == "`kill -SEGV $$` was killed by SIGSEGV"


@pytest.mark.parametrize("option", ["--output=absent/report.json", "--output=.", "--timeout=0"])
def test_bad_options_are_refused_before_any_check(option):
    result = run(*COMMAND, option, status=2)
    assert result.stdout == "" and "Traceback" not in result.stderr


def test_options_that_would_be_ignored_or_misread():
    assert (
        "on the CPU" in stackbuild("run", "paddle-2.6-cpu", "--print", "--cards=0", status=2).stderr
    )
    for python in ("absent", ".", "/bin/false"):
        assert "not a Python" in stackbuild("test", "--here", "--python", python, status=2).stderr


def test_with_no_device_nothing_runs_and_nothing_passes():
    describe(device="ascend")
    printed = smoke(status=1)
    assert {check["status"] for check in printed["checks"]} == {"not-run"} and "davinci" in printed[
        "missing"
    ]
    skipped = smoke("--device=cpu", "--check=train", "--check=float16")["skipped"]
    assert skipped == [{"name": "float16", "reason": "it needs an accelerator"}]


def test_a_framework_with_no_module_is_not_run_and_does_not_pass():
    describe(framework="mxnet", tests=["true"])
    result = run(*COMMAND, status=1)
    printed = json.loads(result.stdout)
    assert not printed["passed"] and printed["missing"] is None
    assert "Traceback" not in result.stdout + result.stderr
    versions, *others, command = printed["checks"]
    assert (versions["status"], command["status"]) == ("passed", "passed")
    names = "vendor-check float32 train epochs memory checkpoint all-reduce"
    assert [check["name"] for check in others] == names.split()
    for check in others:
        assert check["status"] == "not-run"
        assert "no smoke tests for the framework mxnet, only for jax" in check["summary"]

    text = run(sys.executable, "smoke_tests", "--records=.", status=1).stdout
    assert text.endswith("smoke tests did not all run on cpu\n")


def test_with_one_rank_a_framework_with_no_module_is_not_said_to_lack_collectives():
    describe(framework="mxnet")
    printed = smoke("--check=all-reduce", status=1, WORLD_SIZE="1", RANK="0")
    assert [check["status"] for check in printed["checks"]] == ["not-run"]
    assert printed["skipped"] == []


@pytest.mark.parametrize("check", ["float32", "float16", "train", "checkpoint", "all-reduce"])
def test_a_silent_fallback_to_the_cpu(gpu, check):
    assert failure(check, FAULT="fallback") == "cuda was requested, but the framework used cpu"


def test_half_precision_and_the_gpu_names(gpu):
    assert smoke("--check=float16")["cards"] == ["Stand-in"] * 2
    assert "convolution differs" in failure("float16", FAULT="convolution")


def test_a_device_with_no_fused_attention_passes_and_says_so(gpu):
    (check,) = smoke("--check=float16", FAULT="no fused kernel")["checks"]
    assert "attention (not fused: OSError: this GPU is too old) agree" in check["summary"]


def test_compile_is_checked_only_if_the_stack_sets_it(gpu):
    assert "there is no check compile" in run(*COMMAND, "--check=compile", status=2).stderr
    describe(device="cuda", compile=True)
    assert "compiled by numpy agrees" in smoke("--check=compile")["checks"][0]["summary"]
    assert "compiled function differs" in failure("compile", FAULT="miscompiled")
    assert "No working C++ compiler" in failure("compile", FAULT="no compiler")
    assert "the framework used cpu" in failure("compile", FAULT="fallback")


def test_the_libraries_that_are_loaded_against_the_lock(gpu, linker):
    def cudnn(directory, number):
        source = f"long cudnnGetVersion(void) {{ return {number}; }}"
        return str(linker.library(f"{directory}/libcudnn.so.9", source=source).absolute())

    source = "int ncclGetVersion(int *number) { *number = 2706; return 0; }"
    nccl = linker.library("lib/libnccl.so.2", source=source).absolute()
    own, other = cudnn("lib", 90501), cudnn("other", 90100)
    describe(device="cuda", cuda={"cudnn": "9.5.1.17", "nccl": "2.7.6", "providers": {"nccl": "a"}})
    (check,) = smoke("--check=libraries", LIBRARIES=f"{own} {nccl}")["checks"]
    assert check["summary"] == "cuDNN 9.5.1, NCCL 2.7.6, as locked"
    assert "cuDNN 9.1.0 is loaded from" in failure("libraries", LIBRARIES=f"{other} {nccl}")
    assert "loaded twice" in failure("libraries", LIBRARIES=f"{own} {other} {nccl}")
    assert "NCCL is in the lock, but is not loaded" in failure("libraries", LIBRARIES=own)


@pytest.mark.parametrize(
    ("name", "internal", "fits"),
    [("6.3.RC1.alpha003", "6.3", True), ("7.0.0", "6.3", False), ("6.3.RC1", "7.1", False)],
)
def test_the_cann_that_is_loaded_against_the_lock(linker, name, internal, fits):
    library = linker.library("cann/x86_64-linux/lib64/libascendcl.so").absolute()
    Path("cann/x86_64-linux/ascend_toolkit_install.info").write_text(f"version={name}\n")
    Path("cann/compiler").mkdir()
    Path("cann/compiler/version.info").write_text(f"Version={internal}.0.1\n")
    describe(device="ascend", cann={"names": ["6.3.RC1"], "internal": "6.3"})
    # Start the check's own process directly, since the runner would find no NPU.
    run(
        *COMMAND,
        "--only=libraries",
        "--results=.",
        env={"LIBRARIES": library},
        status=int(not fits),
    )
    (result,) = Path().glob("*.result")
    assert ("as locked" if fits else "but the lock has 6.3.RC1") in result.read_text()


def test_started_by_a_launcher_it_joins_that_job():
    job = os.environ | {"WORLD_SIZE": "3", "MEETING": os.getcwd()}
    argv = [*COMMAND, "--check=train", "--check=all-reduce", "--output=out.json"]
    ranks = [
        subprocess.Popen(argv, env=job | {"RANK": str(n)}, stdout=subprocess.PIPE) for n in range(3)
    ]
    for rank in ranks:
        printed = json.loads(rank.communicate()[0])
        assert printed["passed"] and printed["checks"][0]["summary"].endswith("over 3 ranks")
    assert {path.name for path in Path().glob("out*")} == {f"out.rank{n}.json" for n in range(3)}


def test_here_tests_the_current_environment():
    result = report(
        "test", "--here", "--framework", "mindspore", "--check", "vendor-check", "--device", "cpu"
    )
    assert result["passed"] and result["evidence"] is None
    options = ("test", "--here", "--framework", "mindspore")
    assert codes(report(*options, "--device", "ascend", status=3)) == ["no-device"]
    for wrong in (["--check", "trian"], ["--python", "/absent"], ["--cards", "0"]):
        assert codes(report(*options, *wrong, status=2)) == ["usage"]


def test_smoke_tests_need_only_python_3_7_and_the_framework():
    allowed = {*sys.stdlib_module_names, "smoke_tests", "numpy", "mindspore", "paddle", "torch"}
    for path in resources.SMOKE_TESTS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 7))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.split(".")[0] in allowed, path


def test_an_image_without_a_framework_has_no_checks_of_one():
    describe(framework="none", tests=["true"])
    assert [check["name"] for check in smoke()["checks"]] == ["versions", "command-1"]


def test_a_second_framework_is_tested_too():
    describe(framework="mindspore", other_frameworks=["numeric"])
    (result,) = smoke("--check=numeric:train")["checks"]
    assert result["summary"].startswith("on cpu: ")
    Path("smoke_tests/frameworks/numeric.py").write_text("raise ImportError('it is broken')")
    assert "it is broken" in failure("numeric:float32")


@pytest.fixture
def onnxruntime(gpu):
    shutil.copy(fake_onnxruntime.__file__, "onnxruntime.py")


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ("start", "fell back to the CPU"),
        ("node", "assigned to the CPU"),
        ("run", "the provider failed"),
        ("result", "differs from numpy"),
    ],
)
def test_onnx_runtime_may_not_fall_back_or_be_wrong(onnxruntime, fault, text):
    assert text in failure("onnxruntime", FAULT=fault, PROVIDERS="CUDAExecutionProvider")


def test_onnx_runtime_may_use_the_cpu_only_if_no_gpu_build_is_installed(onnxruntime):
    (check,) = smoke("--check=onnxruntime", PROVIDERS="CUDAExecutionProvider")["checks"]
    assert "on CUDAExecutionProvider" in check["summary"]
    (check,) = smoke("--check=onnxruntime")["checks"]
    assert check["summary"].endswith("this build has no provider for cuda")
    Path("onnxruntime_gpu-1.0.dist-info").mkdir()
    Path("onnxruntime_gpu-1.0.dist-info/METADATA").write_text("Name: onnxruntime-gpu\nVersion: 1")
    assert "has no CUDAExecutionProvider" in failure("onnxruntime")


# The signatures are those of cuda_runtime_api.h and cublas_api.h.
CUDA_RUNTIME = """
#include <stdlib.h>
#include <string.h>
int cudaMalloc(void **memory, size_t size) {
  *memory = malloc(size);
  return getenv("FULL") ? 2 : 0;
}
int cudaMemcpy(void *to, const void *from, size_t size, int kind) {
  memcpy(to, from, size);
  return kind != 1;
}
"""
CUBLAS = """
#include <stdlib.h>
int cublasCreate_v2(void **handle) { *handle = handle; return 0; }
int cublasSdot_v2(void *handle, int n, const float *x, int dx, const float *y, int dy, float *sum) {
  for (*sum = getenv("WRONG") ? 1 : 0; n--;) *sum += x[n * dx] * y[n * dy];
  return !handle;
}
"""


def test_without_a_framework_a_gpu_must_compute_through_cublas(gpu, linker):
    describe(framework="none", device="cuda", cuda={"version": "12.9"})
    assert "libcudart.so.12 cannot be loaded" in failure("device")
    linker.library("driver/libcudart.so.12", source=CUDA_RUNTIME)
    linker.library("driver/libcublas.so.12", source=CUBLAS)
    assert [check["name"] for check in smoke()["checks"]] == ["versions", "device"]
    assert "cudaMalloc failed with status 2" in failure("device", FULL="1")
    assert "31.0 in place of 30.0" in failure("device", WRONG="1")
    assert [one["name"] for one in smoke("--device=cpu")["skipped"]] == ["device"]
