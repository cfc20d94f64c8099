"""A CUDA image from real Debian and Python, with tiny mocks of torch and NVIDIA's wheels."""

import json
import platform
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.archives import record_hash
from tests.support.commands import codes, report, stackbuild
from tests.support.images import validate_archive
from tests.support.mirror import Mirror
from tests.support.server import Server
from tests.support.small_stack import read_lock, write_stack_like

SITE = "/opt/python/lib/python3.9/site-packages"
TAG = f"manylinux_2_28_{platform.machine()}"
RUNTIME, CUDNN = "12.6.77", "9.5.1.17"
CUDNN_PARTS = (
    "adv",
    "cnn",
    "engines_precompiled",
    "engines_runtime_compiled",
    "graph",
    "heuristic",
    "ops",
)
TORCHS_NCCL, PINNED_NCCL = "2.26.2", "2.26.5"

# The shipped data has this build only for amd64.
FACTS = f"""
format: 1
cuda_builds:
  - package: torch
    versions: "==2.7.1"
    cuda: "12.6"
    default_on: [amd64, arm64]
    cudnn: {CUDNN}
    nccl: {TORCHS_NCCL}
    source: the mock wheel
"""

# The real torch loads CUDA's libraries through a file of this name too, so the audit follows it.
TORCH_INIT = """
import ctypes, os
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/libtorch_global_deps.so"))
"""
TORCH_SOURCE = """
int ncclGetVersion(int *), cudnnGetVersion(void), cudaRuntimeGetVersion(int *);
int nccl_version(void) { static int version; ncclGetVersion(&version); return version; }
int cudnn_version(void) { return cudnnGetVersion(); }
int cuda_version(void) { static int version; cudaRuntimeGetVersion(&version); return version; }
"""


def nccl_library(linker, directory, version):
    major, minor, patch = map(int, version.split("."))
    source = f"""
        const char banner[] = "NCCL version {version}+cuda12.6";
        int ncclGetVersion(int *code) {{ *code = {major * 10000 + minor * 100 + patch}; return 0; }}
    """
    return linker.library(directory / version / "libnccl.so.2", source=source)


def add_nvidia_wheel(index, name, version, *libraries):
    module = name.replace("-", "_")
    files = {f"nvidia/{module}/lib/{path.name}": path.read_bytes() for path in libraries}
    files[f"nvidia/{module}/include/{module}.h"] = ""
    index.add_wheel(f"nvidia-{name}-cu12", version, files=files, tag=f"py3-none-{TAG}")


def add_cuda_wheels(index, linker, directory):
    runtime = linker.library(
        directory / "libcudart.so.12",
        source="int cudaRuntimeGetVersion(int *code) { *code = 12060; return 0; }",
    )
    cudnn = linker.library(
        directory / "libcudnn.so.9", source="int cudnnGetVersion(void) { return 90501; }"
    )
    # The audit knows that the real cuDNN opens these at run time.
    cudnn_parts = [linker.library(directory / f"libcudnn_{part}.so.9") for part in CUDNN_PARTS]
    add_nvidia_wheel(index, "cuda-runtime", RUNTIME, runtime)
    add_nvidia_wheel(index, "cudnn", CUDNN, cudnn, *cudnn_parts)
    # The newest shows that the pin decides, and not the resolver's own preference.
    for version in (TORCHS_NCCL, PINNED_NCCL, "2.27.3"):
        add_nvidia_wheel(index, "nccl", version, nccl_library(linker, directory, version))

    torch = linker.library(
        directory / "libtorch_global_deps.so",
        source=TORCH_SOURCE,
        needs=[runtime, cudnn, nccl_library(linker, directory, TORCHS_NCCL)],
        rpath=":".join(
            f"$ORIGIN/../../nvidia/{name}/lib" for name in ("cuda_runtime", "cudnn", "nccl")
        ),
    )
    files = {
        "torch/__init__.py": TORCH_INIT,
        "torch/version.py": "cuda = '12.6'\n",
        f"torch/lib/{torch.name}": torch.read_bytes(),
    }
    requires = [
        f"nvidia-cuda-runtime-cu12=={RUNTIME}",
        f"nvidia-cudnn-cu12=={CUDNN}",
        f"nvidia-nccl-cu12=={TORCHS_NCCL}",
    ]
    index.add_wheel("torch", "2.7.1", files=files, requires=requires, tag=f"cp39-cp39-{TAG}")
    # stackbuild adds numpy to every torch.
    index.add_wheel("numpy", "2.0.2")


def add_real_pip(index, small, cache):
    (pip,) = (wheel for wheel in read_lock(small.path)["wheels"] if wheel["name"] == "pip")
    download = next(path for path in cache.rglob(pip["sha256"]) if path.is_file())
    index.add_file("pip", Path(pip["file"]).name, download.read_bytes())


@pytest.fixture(scope="module")
def stack(small, cache, linker, tmp_path_factory):
    """The path of a stack that has been built, with its image beside it in image.tar."""
    directory = tmp_path_factory.mktemp("small-cuda")
    (directory / "facts.yaml").write_text(FACTS)
    path = write_stack_like(
        small,
        directory,
        framework={"name": "torch", "version": "2.7.1"},
        cuda={"version": "12.6", "nccl": PINNED_NCCL},
        facts=["facts.yaml"],
    )
    with Server(directory / "www") as server:
        index = Mirror(server)
        add_cuda_wheels(index, linker, directory / "libraries")
        add_real_pip(index, small, cache)
        env = {"STACKBUILD_PIP_INDEX": index.variables["STACKBUILD_PIP_INDEX"]}
        report("build", path, "-o", directory / "image.tar", env=env)
    yield path
    (directory / "image.tar").unlink()


def output_of(stack, *command):
    return stackbuild("run", stack, "--", *command).stdout


def test_torch_loads_the_pinned_nccl_in_place_of_its_own(stack):
    (override,) = read_lock(stack)["cuda"]["overrides"]
    assert override == {
        "package": "nvidia-nccl-cu12",
        "version": PINNED_NCCL,
        "replaces": TORCHS_NCCL,
        "required_by": ["torch"],
    }
    program = """
from torch import library
print(library.cuda_version(), library.cudnn_version(), library.nccl_version())
"""
    assert output_of(stack, "python", "-c", program).split() == ["12060", "90501", "22605"]


def test_torchs_metadata_is_amended_so_that_pip_check_passes(stack):
    script = f"pip check >&2; cd {SITE}/torch-2.7.1.dist-info; cat METADATA; echo ---; cat RECORD"
    metadata, record = output_of(stack, "sh", "-ec", script).split("---\n")
    assert f"Requires-Dist: nvidia-nccl-cu12=={PINNED_NCCL}" in metadata.splitlines()
    row = f"torch-2.7.1.dist-info/METADATA,{record_hash(metadata.encode())},{len(metadata)}"
    assert row in record.splitlines()


def test_libraries_load_through_the_links_in_cuda_home(stack):
    program = """
import ctypes, json, pathlib
home = pathlib.Path("/usr/local/cuda")
links = {
    str(path.relative_to(home)): str(path.resolve(strict=True))
    for path in home.rglob("*") if path.is_symlink()
}
# No RPATH helps here, and only the links have the name without a version.
nccl = ctypes.c_int()
ctypes.CDLL("libnccl.so").ncclGetVersion(ctypes.byref(nccl))
print(json.dumps([links, nccl.value]))
"""
    links, nccl = json.loads(output_of(stack, "python", "-c", program))
    assert nccl == 22605
    expected = {
        "include/cuda_runtime.h": f"{SITE}/nvidia/cuda_runtime/include/cuda_runtime.h",
        "include/cudnn.h": f"{SITE}/nvidia/cudnn/include/cudnn.h",
        "include/nccl.h": f"{SITE}/nvidia/nccl/include/nccl.h",
        "lib": "/usr/local/cuda/lib64",
        "lib64/libcudart.so": f"{SITE}/nvidia/cuda_runtime/lib/libcudart.so.12",
        "lib64/libcudart.so.12": f"{SITE}/nvidia/cuda_runtime/lib/libcudart.so.12",
        "lib64/libcudnn.so": f"{SITE}/nvidia/cudnn/lib/libcudnn.so.9",
        "lib64/libcudnn.so.9": f"{SITE}/nvidia/cudnn/lib/libcudnn.so.9",
        "lib64/libnccl.so": f"{SITE}/nvidia/nccl/lib/libnccl.so.2",
        "lib64/libnccl.so.2": f"{SITE}/nvidia/nccl/lib/libnccl.so.2",
    }
    assert expected.items() <= links.items()


def test_the_environment_variables_and_labels(stack):
    config, _ = validate_archive(stack.with_name("image.tar"))
    env = dict(entry.split("=", 1) for entry in config["config"]["Env"])
    assert env["CUDA_HOME"] == "/usr/local/cuda"
    assert env["NVIDIA_VISIBLE_DEVICES"] == "all"
    assert env["NVIDIA_DRIVER_CAPABILITIES"] == "compute,utility"
    assert env["NVIDIA_REQUIRE_CUDA"] == "cuda>=12.0"
    # With this one, NVIDIA's container toolkit would refuse older drivers of the same major.
    assert "CUDA_VERSION" not in env
    assert "/usr/local/cuda/bin" in env["PATH"].split(":")
    assert env["LD_LIBRARY_PATH"].split(":") == [
        "/usr/local/cuda/lib64",
        "/usr/local/nvidia/lib",
        "/usr/local/nvidia/lib64",
    ]
    labels = config["config"]["Labels"]
    assert labels["stackbuild.framework"] == "torch 2.7.1"
    assert labels["stackbuild.device"] == "cuda"
    assert labels["stackbuild.cuda"] == "12.6"
    assert labels["stackbuild.cudnn"] == CUDNN
    assert labels["stackbuild.nccl"] == PINNED_NCCL


def test_the_audit_passes_and_finds_each_library_in_its_wheel(stack):
    audit = report("audit", stack)
    assert [finding for finding in audit["findings"] if finding["severity"] != "note"] == []
    for package, name in (
        ("cuda_runtime", "libcudart.so.12"),
        ("cudnn", "libcudnn.so.9"),
        ("nccl", "libnccl.so.2"),
    ):
        assert audit["libraries"][name] == [f"{SITE}/nvidia/{package}/lib/{name}"]


def test_the_audit_fails_a_build_whose_nccl_is_not_the_pinned_one(stack, linker):
    for name in ("facts.yaml", "stack.lock"):
        shutil.copy(stack.with_name(name), name)
    library = nccl_library(linker, Path(), TORCHS_NCCL)
    files = [{"from": str(library), "to": f"{SITE}/nvidia/nccl/lib/"}]
    Path("stack.yaml").write_text(stack.read_text() + yaml.safe_dump({"files": files}))

    findings = report("build", "stack.yaml", "--locked", status=1)["findings"]
    (error,) = (finding for finding in findings if finding["severity"] == "error")
    assert error["code"] == "not-as-pinned"
    assert TORCHS_NCCL in error["message"] and PINNED_NCCL in error["message"]


def test_with_no_gpu_the_smoke_tests_exit_3_and_leave_no_evidence(stack):
    result = report("test", stack, status=3)
    assert codes(result) == ["no-device"] and not result["passed"]
    assert report("evidence", stack)["evidence"] == []
