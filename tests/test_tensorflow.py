"""TensorFlow: checking, locking, importing, auditing and explaining, and locks that predate it."""

import io
import json
import sys
from pathlib import Path

import pytest

from stackbuild.api import explain_logs, lock_stack
from stackbuild.check.checked import check_stack
from stackbuild.facts import tables
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import AMD64
from stackbuild.smoke.here import find_environment
from tests.support.audit_root import Root
from tests.support.commands import codes, write_stack
from tests.support.importing import from_text


def tensorflow(version):
    return {"name": "tensorflow", "version": version}


@pytest.mark.parametrize(
    ("version", "cuda", "expected"),
    [
        ("2.22.1", {"version": "12.6", "gpus": ["A100", "H100"]}, []),
        ("2.22.1", {"cudnn": "9.5.1"}, ["cudnn-mismatch"]),
        ("2.22.1", {"gpus": ["RTX 5090"]}, ["gpu-through-ptx"]),
        ("2.22.1", {"version": "13.0"}, ["cuda-mismatch"]),
        ("2.19.1", {"version": "12.9"}, ["cuda-mismatch"]),
    ],
)
def test_check(version, cuda, expected):
    keys = {"framework": tensorflow(version), "python": "3.11", "platforms": ["amd64"]}
    assert codes(check_stack(write_stack(cuda=cuda, **keys))) == expected


@pytest.fixture
def index(mirror):
    libraries = {
        "cuda-runtime": ("cudart", ["12.8.90", "12.9.79"]),
        "cudnn": ("cudnn", ["9.3.0.75"]),
        "nccl": ("nccl", ["2.25.1"]),
    }
    for name, (stem, versions) in libraries.items():
        for version in versions:
            files = {f"nvidia/{stem}/lib/lib{stem}.so.2": version}
            mirror.add_wheel(f"nvidia-{name}-cu12", version, files=files)
    requires = [f"nvidia-{name}-cu12; extra == 'and-cuda'" for name in libraries]
    mirror.add_wheel("tensorflow", "2.20.0", requires=requires)
    mirror.add_wheel("tensorflow-cpu", "2.20.0")
    return mirror


def lock(*pip, framework=None, **keys):
    keys = {"platforms": ["amd64"], "packages": {"pip": list(pip)}, **keys}
    return lock_stack(write_stack(framework=framework or "none", **keys))


def wheels(result):
    return result.lock.platforms["linux/amd64"].wheel_versions


def test_cuda_adds_the_extra_to_a_tensorflow_among_the_packages(index):
    result = lock("tensorflow", cuda="12.8")
    assert str(result.checked.stack.framework) == "tensorflow 2.20.0"
    assert wheels(result)["nvidia-cuda-runtime-cu12"] == "12.8.90"
    assert result.lock.platforms["linux/amd64"].cuda.cudnn == "9.3.0.75"


def test_a_release_without_the_extra_gets_cuda_from_conda_forge(index):
    index.add_wheel("tensorflow", "2.13.1")
    index.add_wheel("nvidia-cuda-nvcc-cu11", "11.8.89")
    for name, version in {"cuda-version": "11.8", "cudatoolkit": "11.8.0", "nccl": "2.14"}.items():
        index.add_conda(name, version)
    for version in ("8.8.0.121", "9.2.1.18"):
        index.add_conda("cudnn", version)
    result = lock(framework=tensorflow("2.13.1"), cuda=True)
    cuda = result.lock.platforms["linux/amd64"].cuda
    assert (cuda.providers["cudart"], cuda.cudnn) == ("cudatoolkit", "8.8.0.121")
    assert "nvidia-cuda-nvcc-cu11" in wheels(result)


@pytest.mark.parametrize("framework", [tensorflow("2.20.0"), None])
def test_the_cpu_wheel_is_never_joined_by_the_plain_one(index, framework):
    assert wheels(lock("tensorflow-cpu", framework=framework)).keys() == {"pip", "tensorflow-cpu"}


def test_any_other_framework_among_the_packages_comes_first(index):
    index.add_wheel("numpy", "2")
    index.add_wheel("torch", "2.7.1")
    index.add_wheel("trainer", "1", requires=["torch"])
    assert lock("tensorflow", "trainer").checked.stack.framework.name == "torch"


def test_here_takes_it_only_if_the_environment_has_no_other_framework(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    for name in ("tensorflow", "torch"):
        Path(f"{name}.py").touch()
        assert find_environment(sys.executable, None)[1] == name


def test_a_lock_from_before_tensorflow_was_a_framework_stays_current(index, monkeypatch):
    files = (path for path in sorted(tables.DATA.glob("*.yaml")) if path.stem != "tensorflow")
    earlier = tables.merged(map(tables.read_facts, files))
    with monkeypatch.context() as patch:
        patch.setattr(tables, "_shipped_facts", lambda with_bounds: earlier)
        assert lock("tensorflow==2.20.0").checked.stack.framework.is_none
    result = lock_stack("stack.yaml")
    assert not result.changed and result.checked.stack.framework.is_none
    record = json.loads(make_plan(result, AMD64).last_layer.files["etc/stackbuild/build.json"])
    assert record["other_frameworks"] == ["tensorflow"]


@pytest.mark.parametrize(
    ("text", "framework", "cuda", "pip"),
    [
        ("tensorflow==2.19.1", "tensorflow", None, []),
        ("tensorflow[and-cuda]==2.19.1", "tensorflow", "12.5", []),
        ("tensorflow==2.22.1\nnvidia-cuda-runtime-cu12==12.8.90", "tensorflow", "12.8", []),
        ("tensorflow-cpu==2.19.1", "tensorflow", None, ["tensorflow-cpu"]),
        ("tensorflow==2.19.1\ntorch==2.7.1", "torch", None, ["tensorflow==2.19.1"]),
    ],
)
def test_import(text, framework, cuda, pip, monkeypatch, tmp_path):
    monkeypatch.setenv("STACKBUILD_PIP_INDEX", str(tmp_path / "no-index"))
    stack, _ = from_text(text)
    assert (stack["framework"]["name"], stack.get("cuda", {}).get("version")) == (framework, cuda)
    assert stack.get("packages", {}).get("pip", []) == pip


def test_the_audit_requires_its_cuda_libraries_only_if_it_is_the_images_framework(linker):
    root = Root(linker, Path("root").absolute())
    root.write("tensorflow-2.22.1.dist-info/METADATA", "Name: tensorflow\nVersion: 2.22.1")
    root.library("/cuda/libtensorflow_framework.so.2", soname="libtensorflow_framework.so.2")
    root.library(
        "tensorflow/python/_pywrap_tensorflow_internal.so", needs=["libtensorflow_framework.so.2"]
    )
    names = "cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusparse.so.12 cudnn.so.9"
    library = root.library("/cuda/libstub.so")
    for name in (*names.split(), "nccl.so.2", "cupti.so.12"):
        (root.path / f"cuda/lib{name}").symlink_to(Path(library).name)
    root.stack({"cuda": {}, "framework": {"name": "torch"}})
    assert root.audit(LD_LIBRARY_PATH="/cuda").findings == ()
    root.stack({"cuda": {}, "framework": {"name": "tensorflow"}})
    (finding,) = root.audit(LD_LIBRARY_PATH="/cuda").findings
    assert finding.severity == "error" and "libcusolver.so.11" in finding.message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensorflow 2.19.1\nRuntime API Version: 12.5\ncudnn 8.9.7", ["cudnn-mismatch"]),
        ("tensorflow 2.19.1\nRuntime API Version: 12.5\ncudnn 9.3.0", []),
        ("tensorflow 2.19.1\ntorch 2.1.0\ntorchvision 0.15.2", ["library-mismatch"]),
    ],
)
def test_explain_judges_it_unless_the_log_has_another_framework(text, expected):
    found = codes(explain_logs(io.BytesIO(text.encode())))
    assert [code for code in found if code.endswith("mismatch")] == expected
