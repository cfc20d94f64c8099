"""`import` on projects and their files, with a mock index to try its guesses on."""

import datetime
from pathlib import Path

import pytest
from uv import find_uv_bin

from stackbuild.api import BadInput, Fault, import_environment, lock_stack
from tests.support.archives import make_zip
from tests.support.commands import codes, run
from tests.support.importing import write
from tests.support.repositories import commit

TODAY = datetime.date.today().isoformat()
COMMIT = "0123456789abcdef0123456789abcdef01234567"
PYPROJECT = """
[project]
name = "demo"
version = "0.1"
requires-python = ">=3.11,<3.12"
dependencies = ["torch>=2", "einops"]
"""


@pytest.fixture(autouse=True)
def index(mirror):
    def add(name, *versions, **options):
        for version in versions:
            mirror.add_wheel(name, version, **{"uploaded": TODAY, **options})

    for version, cuda in {
        "2.0.1": "11.7",
        "2.3.1": "12.1",
        "2.4.1": "12.1",
        "2.7.1": "12.6",
        "2.10.0": "12.8",
        "2.14.0": "13.0",
    }.items():
        add("nvidia-cuda-runtime-cu12", f"{cuda}.1", uploaded="2023-01-01")
        files, requires = (
            {"torch/version.py": f"cuda = {cuda!r}\n"},
            [f"nvidia-cuda-runtime-cu12=={cuda}.1"],
        )
        add(
            "torch",
            version,
            files=files,
            requires=requires,
            uploaded="2023-01-01" if version == "2.0.1" else TODAY,
        )
    add("numpy", "1.26.4", uploaded="2023-01-01")
    add("einops", "0.6.0", uploaded="2023-01-01")
    add("einops", "0.8.0")
    for version in ("3.10.1", "3.11.1", "3.12.1"):
        mirror.add_conda("python", version)
    mirror.add = add
    return mirror


def imported(name, text, **options):
    write({name: text})
    return import_environment(name, output="a.yaml", force=True, platform="amd64", **options)


def summary(result):
    stack = result.stack
    return str(stack.framework), stack.python, stack.device, set(stack.packages.pip) - {"torch"}


def locked(result):
    return lock_stack(result.path).lock.platforms["linux/amd64"].wheel_versions


def test_the_framework_comes_from_the_dependency_graph(index):
    index.add("accelerate", "1", requires=["torch"])
    index.add("peft", "1", requires=["torch<2.8"])
    assert str(imported("requirements.txt", "accelerate\npeft\n").stack.framework) == "torch 2.7.1"


def test_a_pyproject_and_each_of_its_locks(index):
    exact = imported("pyproject.toml", PYPROJECT.replace(">=2", "==2.7.1"), device="cuda")
    assert summary(exact) == ("torch 2.7.1", "3.11", "cuda", {"einops"})
    assert "project: ." in Path("a.yaml").read_text() and "2.7.1" not in Path("a.yaml").read_text()
    write({"pyproject.toml": PYPROJECT})
    pins = {"torch": "2.4.1", "einops": "0.6.0"}
    poetry = "".join(f'[[package]]\nname = "{n}"\nversion = "{v}"\n' for n, v in pins.items())
    locks = {"poetry.lock": poetry, "pylock.toml": poetry.replace("package", "packages")}
    for name, text in locks.items():
        assert locked(imported(name, text)).items() >= pins.items()
        Path(name).unlink()
    upgrades = (f"--upgrade-package={name}=={version}" for name, version in pins.items())
    write({"pyproject.toml": PYPROJECT.replace(">=3.11,<3.12", ">=3.10")})
    run(
        find_uv_bin(),
        "lock",
        "--no-config",
        "--no-cache",
        f"--default-index={index.server.url}/simple",
        *upgrades,
    )
    assert locked(imported("uv.lock", Path("uv.lock").read_text())).items() >= pins.items()


def test_triton_means_cuda():
    assert imported("requirements.txt", "torch==2.4.1\ntriton==3.0.0\n").stack.device == "cuda"


def test_a_repository_and_its_commit_are_carried():
    entry = f"demo @ git+https://example.invalid/demo.git@{COMMIT}"
    assert imported("requirements.txt", f"torch==2.7.1\n{entry}\n").stack.packages.pip == (entry,)


def test_setup_py_and_setup_cfg_are_read_as_what_they_are():
    script = (
        'def nothing():\n    return\n\nsetup(name="demo", '
        'install_requires=["torch==2.7.1", "einops"])'
    )
    config = "[options]\ninstall_requires =\n  torch==2.7.1\n  einops\n"
    for name, text in {"setup.py": script, "setup.cfg": config}.items():
        framework, _, _, packages = summary(imported(name, text))
        assert (framework, packages) == ("torch 2.7.1", {"einops"})
        Path(name).unlink()


def test_a_cog_file():
    text = (
        'build:\n  gpu: true\n  python_version: "3.11"\n  system_packages: [libgl1-mesa-glx]\n'
        '  python_packages: ["torch==2.7.1", "einops==0.8.0"]\n  run: ["curl -O example.invalid"]\n'
    )
    result = imported("cog.yaml", text)
    assert summary(result) == ("torch 2.7.1", "3.11", "cuda", {"einops==0.8.0"})
    assert result.stack.packages.apt == ("libgl1",)
    assert "#   cog.yaml:6: `curl -O example.invalid` is left out" in Path("a.yaml").read_text()


def test_a_dockerfile():
    write({"requirements.txt": "einops\n"})
    text = """ARG VERSION=2.4.1
        FROM --platform=linux/amd64 pytorch/pytorch:${VERSION}-cuda12.1-cudnn9-devel AS base
        ENV THREADS=4 API_TOKEN=hunter2 PATH=/opt/bin:$PATH
        RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y \\
            # Tools
            git=1:2.34 python3-pip && rm -rf /var/lib/apt/lists/*
        COPY . /app
        RUN python3 -m pip install --timeout 60 -r /app/requirements.txt "numpy>=1.2,<2" # pins
        RUN git clone -b v1 https://example.invalid/tool.git && cd tool && pip install -e .
        RUN login --password hunter2
        """
    result = imported("Dockerfile", text)
    stack = result.stack
    assert (str(stack.framework), stack.cuda.version, stack.cuda.devel) == (
        "torch 2.4.1",
        "12.1",
        True,
    )
    assert stack.packages.pip == ("einops", "git+https://example.invalid/tool@v1", "numpy<2,>=1.2")
    assert (stack.packages.apt, stack.env) == (("git",), {"THREADS": "4"})
    assert "`COPY . /app` is left out" in Path("a.yaml").read_text()
    assert "hunter2" not in Path("a.yaml").read_text() + str(result.findings)


def test_a_wheel_for_numpy_1_gets_numpy_1(index):
    index.add("numpy", "2.0.2")
    index.add("setuptools", "80")
    index.add("paddlepaddle", "2.6.2")
    for name in ("libgl1", "libglib2.0-0"):
        index.add_deb(name, "1")
    # A module that was compiled against numpy 1 imports this, and not numpy._core.
    module = (
        "numpy.core._multiarray_umath\0_ARRAY_API not found\0numpy.core.multiarray failed to import"
    )
    tag = "cp37-abi3-manylinux1_x86_64"
    index.add(
        "opencv-python", "4.5.5.64", requires=["numpy"], files={"cv2/cv2.abi3.so": module}, tag=tag
    )
    result = imported("requirements.txt", "opencv-python==4.5.5.64\n", framework="paddle")
    assert locked(result)["numpy"] == "1.26.4"


def test_an_old_torch_gets_libraries_that_work_with_it(index):
    index.add("diffusers", "0.24.0", "0.35.1")
    index.add("huggingface-hub", "0.20.0")
    text = "dependencies:\n- pytorch>=1.13\n- pytorch-cuda=11.7\n- pip: [diffusers]\n"
    versions = locked(imported("environment.yml", text))
    assert (versions["torch"], versions["diffusers"]) == ("2.0.1", "0.24.0")


def test_a_package_for_cuda_12_gets_cuda_12_with_or_without_a_framework(index):
    index.add("ctranslate2", "4.6.0")
    for framework in ("torch", None):
        stack = imported(
            "requirements.txt", "ctranslate2>=4.0,<5\n", framework=framework, device="cuda"
        ).stack
        assert (stack.framework.name, stack.cuda.version[:3]) == (framework or "none", "12.")


def test_the_python_is_one_for_which_all_have_wheels_and_jax_gets_a_cuda(index):
    index.add("jax", "0.4.26")
    index.add("openmm", "8.2.0", tag="cp311-cp311-manylinux1_x86_64")
    stack = imported("requirements.txt", "jax==0.4.26\nopenmm==8.2.0\n", device="cuda").stack
    assert (stack.python, stack.cuda.version[:3]) == ("3.11", "12.")


def test_an_option_after_a_requirement():
    result = imported("requirements.txt", "jax==0.4.25 -f https://example.invalid/wheels.html\n")
    assert str(result.stack.framework) == "jax 0.4.25" and "-f is left out" in str(result.findings)


def test_condas_programs_stay_conda_packages(index):
    text = (
        "dependencies: [python=3.10, pytorch=2.4.1, gcc=12.4, aria2, 'bioconda::hmmer', only-conda]"
    )
    result = imported("environment.yml", text)
    assert (result.stack.packages.conda, result.stack.packages.pip) == (
        ("aria2", "gcc=12.4", "only-conda"),
        (),
    )
    assert "hmmer is left out: it comes from the channel bioconda" in Path("a.yaml").read_text()


def test_sklearn_and_a_user_of_pkg_resources(index):
    index.add("scikit-learn", "1.5")
    index.add("imagecorruptions", "1.1.2")
    index.add("setuptools", "80.9.0", "83.0.0")
    versions = locked(imported("requirements.txt", "torch\nsklearn\nimagecorruptions==1.1.2\n"))
    assert (versions["scikit-learn"], versions["setuptools"]) == ("1.5", "80.9.0")


def test_a_stub_that_downloads_its_wheel_is_refused(index):
    files = {
        "s/PKG-INFO": "Name: tensorrt-cu12-libs\nVersion: 10.13",
        "s/pyproject.toml": (
            '[build-system]\nrequires = ["wheel-stub"]\nbuild-backend = "wheel_stub.buildapi"'
        ),
    }
    index.add_file("tensorrt-cu12-libs", "tensorrt_cu12_libs-10.13.zip", make_zip(files), TODAY)
    with pytest.raises(Fault, match="is a stub"):
        locked(imported("requirements.txt", "torch==2.3.1\ntensorrt-cu12-libs==10.13\n"))


def test_what_uv_exports_for_the_project_is_direct():
    text = (
        "pandas==2.2.3\n    # via myproj\npytz==2024.1\n "
        "   # via pandas\ntorch==2.7.1\n    # via myproj\n"
    )
    assert imported("requirements.txt", text).stack.packages.pip == ("pandas==2.2.3",)


@pytest.mark.parametrize(
    "text",
    [
        "# platform: linux-64\npython=3.10.13=h9_0\npytorch=2.1.0=py3.10_cuda12.1_cudnn8.9.2_0\n",
        (
            "# packages in environment at /x:\npython 3.10.13 "
            "h9_0\npytorch 2.1.0 py3.10_cuda12.1_0 pytorch\n"
        ),
        "@EXPLICIT\nhttps://example.invalid/linux-64/pytorch-2.1.0-py3.10_cuda12.1_0.tar.bz2#00\n",
    ],
    ids=["export", "table", "explicit"],
)
def test_condas_lists(text):
    stack = imported("packages.txt", text).stack
    assert (str(stack.framework), stack.cuda.version, stack.python) == (
        "torch 2.1.0",
        "12.1",
        "3.10",
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.py", "import torch\nreturn\n"),
        ("config.yaml", "torch: 1\n"),
        ("Pipfile", '[packages]\ntorch = "*"\n'),
        ("package.json", '{"name": "torch"}'),
        ("notes.txt", "Install these first.\ntorch\nThen run the script.\n"),
    ],
)
def test_a_file_of_another_kind_is_refused(name, text):
    with pytest.raises(BadInput) as failure:
        imported(name, text)
    assert codes(failure) == ["bad-source"] and not Path("a.yaml").exists()


def test_an_old_repository_is_referred_to_and_resolved_as_of_its_time(index):
    index.add("scikit-learn", "1.2", uploaded="2023-01-01")
    files = {
        "requirements.txt": "torch\neinops\nsklearn\n",
        "train.py": "parser.parse_args()",
        ".gitignore": "runs/\n",
    }
    commit("demo", files, day="2023-06-01")
    write({"demo/runs/weights.pt": "", "demo/logs/a.log": "", "demo/old.tar.gz": ""})
    result = import_environment("demo", platform="amd64")
    text = Path("stacks/demo.yaml").read_text()
    assert "-r ../demo/requirements.txt" in text and "einops" not in text
    (copy,) = result.stack.files
    assert (copy.exclude, copy.ignore) == ((".*", "*.log", "/old.tar.gz"), "../demo/.gitignore")
    assert result.stack.as_of == "2023-06-01"
    assert result.stack.tests == ("python train.py --help",)
    versions = locked(result)
    assert (versions["torch"], versions["einops"], versions["scikit-learn"]) == (
        "2.0.1",
        "0.6.0",
        "1.2",
    )


def test_the_framework_option_takes_a_version():
    write({"demo/requirements.txt": "torch==2.4.1\n"})
    assert (
        locked(import_environment("demo", framework="pytorch==2.7.1", platform="amd64"))["torch"]
        == "2.7.1"
    )


def test_a_list_that_also_installs_its_project_loses_no_entry():
    write({"setup.py": "setup(name='demo', install_requires=['torch', 'einops'])"})
    fork = "git+https://example.invalid/einops"
    stack = imported("environment.yml", f"dependencies: [pytorch=2.4.1, pip: [{fork}, -e .]]").stack
    assert (str(stack.framework), stack.project.path) == ("torch 2.4.1", ".")
    assert fork in stack.packages.pip
