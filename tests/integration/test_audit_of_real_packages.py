"""The audit on real packages. Where the fault shows with no card, it is also seen to happen."""

import re
import sys

import pytest

from stackbuild.platforms import AMD64, host_platform
from tests.support.commands import report, run
from tests.support.real_packages import child, conda_files, inside, make_venv, unpack_wheel

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(host_platform() != AMD64, reason="these packages are for amd64"),
]

PADDLE = "paddle-2.6-cuda11.8"


def errors(*arguments, path="", status=None):
    result = report(*arguments, env={"LD_LIBRARY_PATH": path}, status=status or 0)
    return [finding for finding in result["findings"] if finding["severity"] == "error"]


def test_torch_with_an_older_cudnn_on_the_path():
    venv = make_venv("venv", "torch==2.7.1", "numpy")
    older = unpack_wheel("older", "nvidia-cudnn-cu12==9.1.0.70") / "nvidia/cudnn/lib"
    program = (venv / "bin/python", "-c", "import torch; torch.backends.cudnn.version()")
    assert "incompatibility" in run(*program, env={"LD_LIBRARY_PATH": older}, status=1).stderr
    (finding,) = errors("audit", "--prefix", venv, path=older, status=1)
    assert finding["code"] == "shadowed-library"
    assert "(9.5.1)" in finding["message"] and "(9.1.0)" in finding["message"]
    assert errors("audit", "--prefix", venv) == []


def test_cublas_with_an_older_cublaslt():
    newer = conda_files("11.6", "cudatoolkit=11.6", "libcublas") / "lib"
    load = (sys.executable, "-c", "import ctypes; ctypes.CDLL('libcublas.so.11')")
    for version in ("11.0", "11.2"):
        older = conda_files(version, f"cudatoolkit={version}", "libcublasLt") / "lib"
        path = f"{older}:{newer}"
        assert "undefined symbol" in run(*load, env={"LD_LIBRARY_PATH": path}, status=1).stderr
        (finding,) = errors("audit", "--prefix", sys.prefix, path=path, status=1)
        assert finding["code"] == "missing-symbol"
        assert finding["message"].endswith("which libcublasLt.so.11 lacks")
        assert errors("audit", "--prefix", sys.prefix, path=f"{newer}:{older}") == []


def test_opencv_with_no_libgl():
    keys = "platforms: [amd64]\npackages: {pip: [opencv-python]}\n"
    broken = child("paddle-2.6-cpu", f"{keys}run: [dpkg --remove libgl1]")
    (finding,) = errors("build", broken, status=1)
    assert "libGL.so.1" in finding["message"] and "libgl1" in finding["fix"]
    assert "libGL.so.1" in inside(broken, "python -c 'import cv2' 2>&1 || true")
    assert errors("build", child("paddle-2.6-cpu", keys)) == []


def test_paddle_with_no_link_to_cudnn_and_for_an_h100():
    broken = child(
        PADDLE, "run: ['rm /usr/local/cuda/lib64/libcudnn.so /opt/python/lib/libcudnn.so']"
    )
    (finding,) = errors("build", broken, status=1)
    assert "opens libcudnn.so," in finding["message"] and "ln -s" in finding["fix"]
    assert errors("build", PADDLE) == errors("audit", PADDLE, "--gpu", "A100") == []
    (finding,) = errors("audit", PADDLE, "--gpu", "H100", status=1)
    assert finding["code"] == "no-gpu-code" and "6.1, 7.0, 7.5, 8.0, 8.6" in finding["detail"]


@pytest.mark.parametrize(
    ("requirements", "modules"),
    [
        ("paddlepaddle==2.6.2 setuptools", "paddle"),
        ("mindspore==2.7.1", "mindspore"),
        ("scipy scikit-learn", "scipy.linalg, sklearn.svm"),
    ],
)
def test_a_working_venv_has_no_error(requirements, modules):
    venv = make_venv("venv", *requirements.split())
    run(venv / "bin/python", "-c", f"import {modules}")
    assert errors("audit", "--prefix", venv) == []


@pytest.mark.parametrize(
    "stack", ["torch-2.7-cuda12.6", "torch-2.14-cuda13.0", PADDLE, "mindspore-2.0-cuda11.6"]
)
def test_the_architectures_are_those_that_cuobjdump_lists(stack):
    assert errors("build", stack) == []
    # That of CUDA 13 refuses a file with code for sm_35.
    if "cuda11" in stack:
        tool = conda_files("tool", "cuda-cuobjdump=12.6", "cuobjdump")
    else:
        tool = unpack_wheel("tool", "nvidia-cuda-cuobjdump")
    (program,) = tool.rglob("cuobjdump")
    program.chmod(0o755)
    files = report("audit", stack)["gpu_files"]
    own = [file for file in files if re.search(r"-packages/(torch|paddle|mindspore)", file["path"])]
    assert own
    for file in own:
        script = f"/tool --list-elf --list-ptx {file['path']} 2>/dev/null"
        listed = set(
            re.findall(
                r"sm_(\d+)(\da?)f?\.(cubin|ptx)$",
                inside(stack, script, "-v", f"{program}:/tool"),
                re.M,
            )
        )
        for kind, key in (("cubin", "machine_code"), ("ptx", "ptx")):
            assert {f"{a}.{b}" for a, b, of in listed if of == kind} == set(file[key]), file
