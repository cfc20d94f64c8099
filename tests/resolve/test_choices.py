"""Constraints, overrides and excludes, and stacks that leave the framework to their packages."""

from pathlib import Path

import pytest

from stackbuild.api import Fault, check_stacks, lock_stack
from stackbuild.packages.requires_dist import amended_metadata
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import AMD64
from tests.support.commands import codes, write_stack


def lock(*pip, update=False, **keys):
    stack = write_stack(platforms=["amd64"], packages={"pip": list(pip)}, **keys)
    return lock_stack(stack, update=update)


def part(result):
    return result.lock.platforms["linux/amd64"]


@pytest.fixture
def index(mirror):
    for name in ("numpy", "helper", "huge"):
        for version in ("1", "2"):
            mirror.add_wheel(name, version)
    mirror.add_wheel("tool", "1", requires=["helper==1", "huge"])
    for version, cuda in {"2.6.0": "12.4", "2.7.1": "12.6", "2.8.0": "12.8"}.items():
        mirror.add_wheel("nvidia-cuda-runtime-cu12", f"{cuda}.1")
        files = {"torch/version.py": f"cuda = {cuda!r}\n"}
        mirror.add_wheel(
            "torch", version, files=files, requires=[f"nvidia-cuda-runtime-cu12=={cuda}.1"]
        )
    mirror.add_wheel("engine", "1", requires=["torch==2.7.1"])
    return mirror


def test_overrides_and_excludes_are_locked_and_amend_the_image(index):
    result = lock("tool", constraints=["numpy<2"], overrides=["helper>=2"], excludes=["huge"])
    versions = part(result).wheel_versions
    assert (versions["helper"], "huge" in versions, "numpy" in versions) == ("2", False, False)
    (step,) = make_plan(result, AMD64).amendments
    assert [file.name for file in step.files] == ["tool"]
    metadata = (
        b"Name: tool\r\nRequires-Dist: Helper (==1); os_name == "
        b"'posix'\r\nRequires-Dist: huge\r\n\r\nRequires-Dist: huge"
    )
    assert amended_metadata(metadata, step.versions) == (
        b"Name: tool\r\nRequires-Dist: Helper==2; os_name == 'posix'\r\n\r\nRequires-Dist: huge"
    )
    assert part(lock("tool", "numpy", constraints=["numpy<2"])).wheel_versions["numpy"] == "1"
    with pytest.raises(Fault, match="pin-conflict"):
        lock("huge", excludes=["huge"])


def test_an_override_for_another_python_or_platform_changes_nothing(index):
    overrides = ["helper==2; python_version < '3.8'", "huge==1; platform_machine == 'aarch64'"]
    versions = part(lock("tool", overrides=overrides)).wheel_versions
    assert (versions["helper"], versions["huge"]) == ("1", "2")


def test_in_a_project_such_an_override_excludes_as_it_does_in_uv(index):
    Path("pyproject.toml").write_text(
        "project = {name = 'demo', dependencies = ['tool']}\n"
        "tool.uv.override-dependencies = [\"huge; sys_platform == 'never'\"]"
    )
    assert part(lock(project=".")).wheel_versions.keys() & {"tool", "huge"} == {"tool"}


def test_misspelt_extras_and_overrides_are_reported(index):
    index.add_wheel("client", "1", requires=["helper; extra == 'socks'"])
    assert not lock("client[socks]").findings
    found = lock("client[sock]", "helper", overrides=["helpr==1"]).findings
    assert [one.fix for one in found] == ["use one of: socks", "check the spelling"]


def test_a_conflict_names_the_place_of_a_constraint(index):
    Path("pins.txt").write_text("helper==2")
    with pytest.raises(Fault) as failure:
        lock("tool", "-c pins.txt")
    assert "helper==2 is from pins.txt:1" in failure.value.findings[0].detail


def test_a_waiver_can_name_one_conflict_and_a_stray_build_backend_is_none(index):
    for name, path in {"a": "x.py", "b": "x.py", "c": "y.py", "d": "y.py"}.items():
        index.add_wheel(name, "1", files={path: name, "build_backend.py": name})
    waive = {"file-conflict/b/a": "they are the same"}
    assert [one.severity for one in lock("a", "b", "c", waive=waive).findings] == ["note"]
    with pytest.raises(Fault, match="waive file-conflict/c/d"):
        lock("a", "b", "c", "d", waive=waive)


def test_a_package_chooses_the_framework_and_the_rules_judge_that(index):
    result = lock("engine", framework="none", cuda={})
    assert (str(result.checked.stack.framework), part(result).cuda.version) == (
        "torch 2.7.1",
        "12.6",
    )
    assert make_plan(result, AMD64).settings.labels["stackbuild.framework"] == "torch 2.7.1"
    assert not lock("engine", framework="none", cuda={}).changed
    write_stack(
        platforms=["amd64"],
        packages={"pip": ["engine"]},
        framework="none",
        cuda={"gpus": "RTX 5090"},
    )
    assert codes(check_stacks("stack.yaml"))[-1] == "gpu-mismatch"
    with pytest.raises(Fault, match="gpu-mismatch"):
        lock_stack("stack.yaml")


def test_a_library_may_be_any_release_that_is_made_for_the_framework(index):
    index.add_conda("python", "3.12.1")
    index.add_wheel("torch", "2.14.0")
    for version in ("0.29.0", "0.29.2", "0.30.0"):
        index.add_wheel("torchvision", version, requires=["torch"])
    index.add_wheel("server", "1", requires=["torch==2.14.0", "torchvision==0.29.0"])
    index.add_wheel("server", "2", requires=["torch==2.14.0", "torchvision==0.29.2"])
    assert part(lock("server", framework="none", python="3.12")).wheel_versions["server"] == "2"


def test_a_range_gets_the_newest_release_that_fits_and_keeps_it(index):
    framework = {"name": "torch", "version": ">=2.6"}
    assert lock(framework=framework, cuda="12.4").lock.framework.version == "2.6.0"
    Path("stack.lock").unlink()
    assert lock(framework=framework).lock.framework.version == "2.8.0"
    index.add_wheel("torch", "2.8.1")
    assert lock("helper", framework=framework).lock.framework.version == "2.8.0"
    assert lock("helper", framework=framework, update="torch").lock.framework.version == "2.8.1"


def test_without_a_framework_cuda_is_still_locked(index):
    index.add_wheel("ctranslate2", "4.6.0")
    for name in ("cuda-version", "cuda-cudart", "cuda-nvrtc", "cuda-nvtx", "libcublas", "libcufft"):
        index.add_conda(name, "12.9")
    for name in ("libcurand", "libcusolver", "libcusparse", "libnvjpeg", "nccl"):
        index.add_conda(name, "12")
    index.add_conda("cuda-version", "13.0")
    for version in ("8.9.7", "9.1.1"):
        index.add_conda("cudnn", version)
    cuda = part(lock("ctranslate2", framework="none", cuda={})).cuda
    assert (cuda.version, cuda.cudnn, cuda.providers["cublas"]) == ("12.9", "9.1.1", "libcublas")
    with pytest.raises(Fault, match="needs cuda==12"):
        lock("ctranslate2", framework="none", cuda="13.0")
    with pytest.raises(Fault, match="says which CUDA"):
        lock("helper", framework="none", cuda={})
    with pytest.raises(Fault, match="needs a framework"):
        lock("helper", framework="none", ascend={})


def test_a_second_framework_gets_its_rules_and_its_smoke_tests(index):
    index.add_wheel("setuptools", "1")
    index.add_wheel("paddlepaddle", "2.6.2")
    result = lock("paddlepaddle")
    assert "setuptools" in part(result).wheel_versions
    files = make_plan(result, AMD64).last_layer.files
    assert '"paddle"' in files["etc/stackbuild/build.json"]
    assert files["opt/python/lib/python3.9/site-packages/stackbuild-imports.pth"] == "import zlib\n"
    write_stack(packages={"pip": ["torch==2.9.1"]})
    assert codes(check_stacks("stack.yaml")) == ["python-mismatch"]
