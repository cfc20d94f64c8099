"""The script that derives rows of the compatibility data from wheels."""

import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from stackbuild.facts.tables import DATA, read_facts
from tests.support.audit_root import fatbin
from tests.support.commands import REPOSITORY, run

SCRIPT = REPOSITORY / "scripts/derive-tables.py"
LINUX = "manylinux_2_28_x86_64"
TABLES = """\
frameworks:
  - {name: torch, title: PyTorch, distribution: torch, source: &own a test}
  - {name: jax, title: JAX, distribution: jax, source: *own}
  - {name: tensorflow, title: TensorFlow, distribution: tensorflow, source: *own}

releases:
  - {package: torch, versions: "==2.7.*", python: ">=3.10,<3.12", glibc: ">=2.28", source: *own}

# This comment belongs to the next table.
cuda_builds:
  - {package: torch, versions: "==2.7.*", cuda: "12.6", default_on: [amd64], cudnn: 9.5.1.17,
     amd64: [8.0, 9.0], source: *own}

cuda_frameworks:
  - {name: torch, companions: [torchvision], source: *own}
  - {name: jax, source: *own,
     add_on: {distribution: "jax-cuda{major}-plugin", extra: with-cuda,
              toolkit: [nvidia-nvvm, nvidia-cuda-crt]}}
  - {name: tensorflow, source: *own,
     add_on: {distribution: tensorflow, extra: and-cuda, toolkit: [nvidia-nvvm]}}

cuda_toolkits:
  - {version: "12.6", driver: "560", floor: "525", targets: [8.0], source: *own}
  - {version: "12.8", driver: "570", floor: "525", targets: [8.0], source: *own}

imports:
  - {module: all, distributions: [torch, jax-cuda12-pjrt, tensorflow], steps: [],
     kernels: ["*/kernels.so"], source: *own}
"""


@pytest.fixture
def tables():
    Path("tables").mkdir()
    Path("tables/all.yaml").write_text(TABLES)
    return Path("tables/all.yaml")


@pytest.fixture
def derive(tables, mirror, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    from derive_tables.cli import main

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [*arguments, "--tables=tables"], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture(scope="module")
def kernels(linker):
    """A library for 8.0 and 9.0, with one further kernel for 8.9."""
    source = fatbin([80, 90] * 3 + [89], ptx=[90])
    return linker.library(linker.directory / "kernels.so", source=source).read_bytes()


def add_torch(mirror, kernels, version, cuda="12.6", cudnn="9.5.1.17", pythons=("310", "311")):
    files = {"torch/version.py": f"cuda = '{cuda}'", "torch/kernels.so": kernels}
    requires = [f"nvidia-cudnn-cu12=={cudnn}; platform_machine == 'x86_64'"]
    for python in pythons:
        tag = f"cp{python}-cp{python}-{LINUX}"
        mirror.add_wheel("torch", version, files=files, requires=requires, tag=tag)


def rows(tables, table, *keys):
    return [tuple(getattr(row, key) for key in keys) for row in getattr(read_facts(tables), table)]


def test_new_releases_are_added_and_then_reproduced(derive, tables, mirror, kernels):
    add_torch(mirror, kernels, "2.7.1")
    add_torch(mirror, kernels, "2.8.0", "12.8", "9.10.2.21", pythons=("311", "313"))
    for skipped in ("2.6.0", "2.9.0rc1"):
        add_torch(mirror, kernels, skipped)
    mirror.add_wheel("torchvision", "0.23.0", requires=["torch==2.8.0"])
    packages = ("torch", "torchvision")
    assert "Rows reproduced: 2. Rows missing: 3." in derive("compare", *packages, status=1)
    assert tables.read_text() == TABLES

    derive("add", *packages)
    assert rows(tables, "releases", "versions", "python", "glibc")[1:] == [
        ("==2.8.0", ">=3.11,<3.14,!=3.12.*", ">=2.28")
    ]
    assert rows(tables, "cuda_builds", "cuda", "default_on", "cudnn", "amd64", "ptx")[1:] == [
        ("12.8", ("linux/amd64",), "9.10.2.21", ("8.0", "9.0"), ())
    ]
    assert rows(tables, "pairings", "versions", "needs") == [("==0.23.0", "==2.8.0")]
    assert "wheels}\n\n# This comment belongs to the next table.\ncuda_builds" in tables.read_text()
    assert "Rows reproduced: 5." in derive("compare", "--binaries", *packages)


@pytest.mark.parametrize(
    ("wheel", "problem"),
    [
        ({"pythons": ["310"]}, "python: the table has 3.10, 3.11; the wheels have 3.10"),
        ({"cudnn": "9.7.0"}, "cudnn: the table has 9.5.1.17; the wheels have 9.7.0"),
        ({"cuda": "12.8"}, "CUDA 12.8 is the index's default, but has no row"),
    ],
)
def test_a_row_that_differs_is_reported_and_kept(derive, tables, mirror, kernels, wheel, problem):
    add_torch(mirror, kernels, "2.7.1", **wheel)
    assert problem in derive("add", "torch", status=1)
    assert tables.read_text() == TABLES


def test_gpu_code_is_compared_on_request(derive, tables, mirror, kernels):
    add_torch(mirror, kernels, "2.7.1")
    tables.write_text(TABLES.replace("[8.0, 9.0]", "[8.0]"))
    derive("compare", "torch")
    printed = derive("compare", "--binaries", "torch", status=1)
    assert "amd64: the table has 8.0; the wheels have 8.0, 9.0" in printed


def test_a_release_gets_all_of_its_rows_or_none(derive, tables, mirror):
    add_torch(mirror, b"no library", "2.8.0")
    assert "torch/kernels.so cannot be read" in derive("add", "torch", status=1)
    assert tables.read_text() == TABLES


def test_frameworks_that_accept_several_cuda_versions(derive, tables, mirror, kernels):
    def add(name, files=None, *requires):
        mirror.add_wheel(name, "1.0", files=files, requires=requires, tag=f"cp312-cp312-{LINUX}")

    # It passes the numbers of CUDA 12.3 and of cuSPARSE 12.2 to a function.
    versions = b"".join(b"\xbf" + n.to_bytes(4, "little") + b"\xe8" for n in (12200, 12030))
    mirror.add_wheel("jax", "1.0", requires=["jax-cuda12-plugin; extra == 'cuda'"])
    add("jaxlib")
    needs = (
        f"{one}; extra == 'with-cuda'"
        for one in ("nvidia-nvvm==12.6.85", "nvidia-cuda-crt==12.6.77", "nvidia-nccl>=2.18")
    )
    add("jax-cuda12-plugin", {"plugin/_versions.so": versions}, *needs)
    add("jax-cuda12-pjrt", {"plugin/kernels.so": kernels})
    header = {"tensorflow/include/cuda/cuda_config.h": '#define TF_CUDA_VERSION "12.6.1"'}
    add("tensorflow", {**header, "tensorflow/kernels.so": kernels})

    derive("add", "jax", "tensorflow")
    assert rows(tables, "releases", "python")[1:] == [(">=3.12,<3.13",)] * 2
    assert rows(tables, "cuda_builds", "package", "cuda", "default_on", "nccl")[1:] == [
        ("jax", "12.6", ("linux/amd64",), "2.18"),
        ("tensorflow", "12.6", (), None),
        ("tensorflow", "12.8", ("linux/amd64",), None),
    ]


def test_errors(derive, mirror, kernels):
    assert "name one of torch, torchvision, jax" in derive("compare", "numpy", status=2)
    assert "is not a package with a range" in derive("compare", "torch=2", status=2)
    assert "the index has no release of torch" in derive("compare", "torch", status=2)
    add_torch(mirror, kernels, "2.7.1")
    mirror.server.honours_ranges = False
    assert "does not support range requests" in derive("compare", "torch", status=3)


@pytest.mark.heavy
@pytest.mark.integration
def test_the_real_wheels_reproduce_the_shipped_rows():
    # New releases are left to the workflow that proposes them.
    released = ["torch<=2.16.0", "torchvision<=0.29.2", "torchaudio<=2.11.1", "jax<=0.12.1"]
    run(sys.executable, SCRIPT, "compare", *released, "paddle<=3.3.1")
    builds = ["torch==2.7.1", "jax==0.10.2", "paddle==2.6.2"]
    printed = run(sys.executable, SCRIPT, "compare", "--binaries", *builds).stdout
    assert "Rows reproduced: 7." in printed


@pytest.mark.heavy
@pytest.mark.integration
def test_the_real_rows_of_a_release_come_back_after_they_are_deleted():
    path = shutil.copytree(DATA, Path("tables")) / "torch.yaml"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if 'versions: "==2.16.*"' not in line))
    printed = run(sys.executable, SCRIPT, "add", "--tables=tables", "torch==2.16.0").stdout
    assert "Rows added: 2." in printed
    for table in ("releases", "cuda_builds"):
        shipped = getattr(read_facts(DATA / "torch.yaml"), table)
        expected = next(row for row in shipped if row.is_about("torch", "2.16.0"))
        assert getattr(read_facts(path), table)[-1] == expected.model_copy(
            update={"versions": "==2.16.0"}
        )
