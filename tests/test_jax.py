"""JAX, whose CUDA comes in an add-on wheel: checking, locking, importing and auditing."""

import os
import sys
from pathlib import Path

import pytest

from smoke_tests.traits import FRAMEWORKS, traits_of
from stackbuild import resources
from stackbuild.api import Fault, lock_stack
from stackbuild.check.checked import check_stack
from stackbuild.facts.tables import load_facts
from tests.support.audit_root import Root
from tests.support.commands import codes, run, write_stack
from tests.support.importing import from_text


def stack(cuda, version="0.10.2", python="3.11"):
    framework = {"name": "jax", "version": version}
    return write_stack(framework=framework, python=python, platforms=["amd64"], cuda=cuda)


def test_each_framework_has_its_two_files():
    assert sorted(fact.name for fact in load_facts().frameworks) == list(FRAMEWORKS)
    assert [name for name in FRAMEWORKS if traits_of(name).has_pynative_mode] == ["mindspore"]


@pytest.mark.parametrize(("plugin", "device"), [("jax_cuda12_plugin", "cuda"), ("other", "cpu")])
def test_the_plugin_shows_an_environments_device_and_nothing_is_imported(plugin, device):
    for module in ("jax", plugin):
        Path(f"{module}.py").write_text("raise SystemExit(9)")
    program = "from smoke_tests.records import Records as R; print(R.of_environment('jax').build)"
    env = {"PYTHONPATH": os.pathsep.join((os.getcwd(), str(resources.SMOKE_TESTS.parent)))}
    assert f"'device': '{device}'" in run(sys.executable, "-c", program, env=env).stdout


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ({"gpus": ["V100", "H100", "RTX 5090"]}, []),
        ({"cudnn": "9.5.1"}, ["cudnn-mismatch"]),
        ({"cudnn": "9.10.0"}, ["bad-release"]),
        ({"nccl": "2.14"}, ["nccl-mismatch"]),
        ({"version": "11.8"}, ["cuda-mismatch"]),
        ({"version": "13.0", "gpus": ["V100"]}, ["gpu-mismatch"]),
        ({"driver": "470.82"}, ["driver-mismatch"]),
    ],
)
def test_check(cuda, expected):
    assert codes(check_stack(stack(cuda))) == expected


def test_jaxs_flaw_is_not_reported_for_torch():
    framework = {"name": "torch", "version": "2.7.1"}
    cuda = {"cudnn": "9.10.0", "nccl": "2.26.5"}
    assert (
        codes(check_stack(write_stack(framework=framework, platforms=["amd64"], cuda=cuda))) == []
    )


@pytest.fixture
def lock(mirror):
    """Lock a release that has no compatibility data, so that everything comes from the wheels."""
    libraries = {
        "cuda-runtime": ("cudart", ">=12.1", ["12.8.90", "12.9.79"]),
        "cudnn": ("cudnn", ">=9.8,<10", ["9.5.1.17", "9.10.2.21", "9.24.0.43"]),
        "nccl": ("nccl", ">=2.18.1", ["2.26.5", "2.29.3"]),
    }
    requires = []
    for name, (stem, allowed, versions) in libraries.items():
        requires.append(f"nvidia-{name}-cu12{allowed}; extra == 'with-cuda'")
        for version in versions:
            files = {f"nvidia/{stem}/lib/lib{stem}.so.2": version}
            mirror.add_wheel(f"nvidia-{name}-cu12", version, files=files)
    mirror.add_wheel("jax", "0.98.0")
    for version in ("0.98.0", "0.99.0"):
        mirror.add_wheel("jax-cuda12-plugin", version, requires=requires)

    def locked(cuda):
        part = lock_stack(stack(cuda, "0.98.0", "3.9")).lock.platforms["linux/amd64"]
        return part.cuda, {file.name: file.version for file in (*part.wheels, *part.conda)}

    return locked


def test_the_add_on_follows_the_framework_and_the_runtime_follows_cuda(lock):
    cuda, versions = lock({"version": "12.8"})
    assert versions["jax-cuda12-plugin"] == "0.98.0"
    assert versions["nvidia-cuda-runtime-cu12"] == "12.8.90"
    assert (cuda.version, cuda.cudnn, cuda.nccl) == ("12.8", "9.24.0.43", "2.29.3")
    assert "cudnn" not in versions
    assert "jax-cuda12-plugin" not in lock(False)[1]


def test_a_pin_within_the_add_ons_range_is_no_override(lock):
    cuda, _ = lock({"version": "12.9", "cudnn": "9.10", "nccl": "2.26.5"})
    assert (cuda.cudnn, cuda.nccl, cuda.overrides) == ("9.10.2.21", "2.26.5", ())


@pytest.mark.parametrize(
    ("cuda", "fix"), [({"version": "12.9", "cudnn": "9.5.1"}, "to 9.8"), (True, "set cuda.version")]
)
def test_what_lock_rejects(lock, cuda, fix):
    with pytest.raises(Fault) as failure:
        lock(cuda)
    assert any(fix in finding.fix for finding in failure.value.findings)


@pytest.mark.parametrize(
    ("text", "cuda"),
    [
        ("jax==0.10.2", None),
        ("jax[cuda]==0.10.2", {"version": "12.9"}),
        ("jax[cuda13]<0.11", {"version": "13.0"}),
        ("jax==0.10.2\njax-cuda13-plugin==0.10.2\njax-cuda13-pjrt==0.10.2", {"version": "13.0"}),
    ],
)
def test_import(text, cuda):
    written, _ = from_text(f"{text}\noptax")
    assert written["framework"] == {"name": "jax", "version": "0.10.2"}
    assert (written.get("cuda"), written["packages"]) == (cuda, {"pip": ["optax"]})


def test_the_audit_reports_a_missing_library_that_the_plugin_opens_by_name(linker):
    root = Root(linker, Path("root").absolute())
    root.write("jax_cuda12_pjrt-0.10.2.dist-info/METADATA")
    root.library("jax_plugins/xla_cuda12/xla_cuda_plugin.so")
    names = "cudart.so.12 cublas.so.12 cupti.so.12 cusparse.so.12 cufft.so.11 cusolver.so.11"
    for name in names.split():
        root.library(f"nvidia/cu12/lib/lib{name}", soname=f"lib{name}")
    root.library("nvidia/nccl/lib/libnccl.so.2", soname="libnccl.so.2")
    (finding,) = root.audit().findings
    assert finding.severity == "error" and "libcudnn.so.9" in finding.message
