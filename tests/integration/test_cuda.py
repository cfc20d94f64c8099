"""CUDA stacks from their real packages, with no card."""

import json
import re
import shutil
from pathlib import Path

import pytest

from stackbuild.api import build_stacks
from stackbuild.platforms import AMD64, host_platform
from tests.support import hosts
from tests.support.archives import make_wheel
from tests.support.commands import REPOSITORY, codes, report, run, stackbuild
from tests.support.real_packages import child, inside, unpack_wheel

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(host_platform() != AMD64, reason="the shipped CUDA stacks are for amd64"),
]

TORCH = "torch-2.7-cuda12.6"
LOADED = """
import ctypes, glob, json, os, re, torch
cudnn = torch.backends.cudnn.version()
mapped = set(re.findall(r"/\\S*lib(?:nccl|cudnn)\\S*", open("/proc/self/maps").read()))
nccl = ctypes.c_int()
ctypes.CDLL(next(path for path in mapped if "nccl" in path)).ncclGetVersion(ctypes.byref(nccl))
print(json.dumps([cudnn, nccl.value, sorted(mapped)]))
"""


@pytest.mark.parametrize(
    "stack", [TORCH, "torch-2.14-cuda13.0", "paddle-2.6-cuda11.8", "mindspore-2.0-cuda11.6"]
)
def test_each_shipped_stack_trains_on_the_cpu(stack):
    result = report("build", stack, "--locked", "--test", "--device", "cpu")
    summaries = {check["name"]: check["summary"] for check in result["checks"]}
    assert result["passed"] and summaries["libraries"].endswith("as locked")
    assert stack.startswith("mindspore") or summaries["all-reduce"].endswith("over 2 ranks")
    assert {record["device"] for record in report("evidence", stack)["evidence"]} == {"cpu"}
    assert codes(report("test", stack, status=3)) == ["no-device"]


def test_torch_loads_the_pinned_libraries_and_has_one_copy_of_each():
    report("build", TORCH)
    cudnn, nccl, mapped = json.loads(stackbuild("run", TORCH, "--", "python", "-c", LOADED).stdout)
    assert (cudnn, nccl) == (90501, 22605)
    assert all("site-packages/nvidia/" in path for path in mapped)
    copies = inside(TORCH, "find / -xdev -type f -name 'libnccl*' -o -type f -name 'libcudnn.*'")
    assert sorted(Path(path).name for path in copies.split()) == ["libcudnn.so.9", "libnccl.so.2"]


def test_at_least_95_percent_of_the_python_and_debian_components_have_a_licence():
    report("build", TORCH, "--locked")
    components = report("sbom", TORCH)["sbom"]["components"]
    counted = [one for one in components if one["bom-ref"].startswith(("pkg:pypi/", "pkg:deb/"))]
    unknown = [one["name"] for one in counted if not one.get("licenses")]
    assert len(counted) > 100 and len(unknown) <= 0.05 * len(counted), unknown


def test_an_older_cudnn_on_the_path_fails_the_check_of_libraries():
    report("build", TORCH)
    older = unpack_wheel("older", "nvidia-cudnn-cu12==9.1.0.70") / "nvidia/cudnn/lib"
    # The first directory of the image's LD_LIBRARY_PATH.
    options = ("--device", "cpu", "--check", "libraries", "-v", f"{older}:/usr/local/cuda/lib64")
    (check,) = report("test", TORCH, *options, status=1)["checks"]
    assert "cuDNN version incompatibility" in check["summary"]


def test_under_torchrun_the_smoke_tests_join_its_job():
    report("build", TORCH)
    script = "torchrun --nproc_per_node 3 $(which stackbuild-smoke) --device cpu --check all-reduce"
    assert inside(TORCH, script).count("over 3 ranks") == 3


def test_a_driver_with_no_card_behind_it_fails_each_framework(linker):
    """Paddle's own check passes on the CPU instead."""
    driver = linker.library("driver/libcuda.so.1", source=hosts.DRIVER).parent.absolute()
    for stack in (TORCH, "paddle-2.6-cuda11.8"):
        report("build", stack)
        arguments = (
            "run",
            stack,
            "-v",
            f"{driver}:/usr/local/nvidia/lib64",
            "--",
            "stackbuild-smoke",
        )
        printed = report(*arguments, "--check=vendor-check", "--check=train", status=1)
        assert [check["status"] for check in printed["checks"]] == ["failed", "failed"]


def test_a_later_pip_install_leaves_the_pin_in_place():
    report("build", TORCH)
    name, wheel = make_wheel("user", "1", requires=["torch"])
    Path(name).write_bytes(wheel)
    check_record = """python -c "
import base64, hashlib, importlib.metadata as m
file, = (f for f in m.files('torch') if f.parts[-2:] == ('torch-2.7.1.dist-info', 'METADATA'))
digest = hashlib.sha256(file.read_binary()).digest()
assert base64.urlsafe_b64decode(file.hash.value + '=') == digest"
"""
    script = f"pip install --no-index /in/{name}; pip check; pip freeze; {check_record}"
    assert "nvidia-nccl-cu12==2.26.5" in inside(TORCH, script, "-v", ".:/in")


def test_another_nccl_changes_its_layer_and_the_metadata():
    other = child(TORCH, "cuda: {nccl: 2.27.3}")
    first, second = (build_stacks(stack).images[0].image for stack in (TORCH, other))
    nccl, metadata = (layer for layer in second.layers if layer not in first.layers)
    assert metadata == second.layers[-1] and metadata.size < 2**20
    (part,) = report("diff", TORCH, other)["platforms"]
    assert part["layers"][0]["title"] == "nvidia-nccl-cu12 2.27.3"
    assert (part["pull_bytes"], part["exact"]) == (nccl.size + metadata.size, True)


def test_paddle_finds_the_names_that_it_opens():
    report("build", "paddle-2.6-cuda11.8")
    names = (
        "cublas cublasLt cudnn cufft curand cusolver cusparse nccl nvjpeg nvrtc nvToolsExt cupti"
    )
    program = f"import ctypes, paddle; [ctypes.CDLL(f'lib{{n}}.so') for n in {names.split()}]\n"
    program += "print(ctypes.CDLL('libcudnn.so').cudnnGetVersion() // 1000)"
    assert stackbuild("run", "paddle-2.6-cuda11.8", "--", "python", "-c", program).stdout == "8\n"


def test_mindspores_plugin_lacks_only_the_driver_and_mpi_runs():
    stack = "mindspore-2.0-cuda11.6"
    report("build", stack)
    script = "cd /opt/python/lib/*/site-packages/mindspore/lib; ldd plugin/*gpu.so* *mpi*.so"
    assert re.findall(r"(\S+) => not found", inside(stack, script)) == ["libcuda.so.1"]
    assert inside(stack, "mpirun -n 2 --oversubscribe --mca plm_rsh_agent '' echo a") == "a\na\n"


def test_devel_and_rdma():
    stack = child(TORCH, "cuda: {devel: true, rdma: true}")
    report("build", stack)
    Path("a.cu").write_text(
        "#include <cstdio>\n#include <cub/cub.cuh>\n#include <cudnn.h>\n#include <nccl.h>\n"
        'int main() { int v; ncclGetVersion(&v); printf("%d %zu\\n", v, cudnnGetVersion()); }'
    )
    script = "nvcc /in/a.cu -o /tmp/a -lnccl -lcudnn; /tmp/a; ldconfig -p"
    output = inside(stack, script, "-v", ".:/in")
    assert output.startswith("22605 90501\n") and "libibverbs.so.1" in output


def test_source_packages_build_into_the_image_and_their_compilers_do_not():
    shutil.copytree(REPOSITORY / "tests/support/cuda_extension", "extension")
    stack = child(TORCH, "packages: {pip: [deepspeed==0.17.6, ./extension]}")
    assert report("build", stack, "--test", "--device", "cpu")["passed"]
    script = """
        python -c 'import torch, deepspeed, doubler as d
print(d.twice(torch.ones(1)), d.runtime_version())'
        pip check; test -z "$(command -v nvcc g++ gcc)"
    """
    assert "tensor([2.]) 12060" in inside(stack, script).splitlines()
    (built,) = (one for one in report("audit", stack)["gpu_files"] if "doubler" in one["path"])
    assert built["machine_code"] == ["8.0", "9.0"]
    assert report("verify", stack)["reproducible"]


def test_the_dockerfile_builds_the_same_with_pip(docker):
    """With a torch of a few lines, since the real one takes an engine minutes to copy."""
    requires = ["nvidia-nccl-cu12==2.26.2", "nvidia-cuda-runtime-cu12==12.6.77"]
    files = {"torch/__init__.py": "", "torch/version.py": "cuda = '12.6'"}
    name, wheel = make_wheel("torch", "2.7.1", files, requires)
    Path(name).write_bytes(wheel)
    Path("tiny").mkdir()
    Path("tiny/a.cu").write_text("__global__ void nothing() {}")
    Path("tiny/setup.py").write_text(
        "import os, setuptools, torch\n"
        "assert not os.system('nvcc --ptx a.cu -o a.ptx')\n"
        "setuptools.setup(name='tiny', version='1', data_files=[('share', ['a.ptx'])])"
    )
    stack = child(TORCH, f"packages: {{pip: [{name}, ./tiny]}}\ncuda: {{cudnn: null}}")
    script = "pip check; pip freeze; grep -c nothing /opt/python/share/a.ptx; "
    script += "find /usr/local/cuda -printf '%p %l\\n' | sort; ! command -v g++"
    report("build", stack)
    native = inside(stack, script)
    report("build", stack, "--engine", "docker", env=docker)
    assert (
        run(
            "docker", "run", "--rm", "--network=none", "child", "bash", "-ec", script, env=docker
        ).stdout
        == native
    )
    assert "nvidia-nccl-cu12==2.26.5" in native and "libnccl.so libnccl.so.2" in native
