"""Tests `import` on generated environments, requirements files and images."""

import io
import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stackbuild.check.checked import check_stack
from stackbuild.commands.import_ import import_environment
from stackbuild.facts.tables import load_facts
from stackbuild.findings import BadInput, Fault
from stackbuild.importing.environment import Environment, Package
from stackbuild.importing.framework import likeliest_release
from stackbuild.importing.sources import read_text
from stackbuild.oci.image import assemble
from stackbuild.project.text import MAX_BYTES, Texts
from tests.support.commands import codes, stackbuild
from tests.support.importing import from_text, imported, write
from tests.support.small_images import layer_of, write_archive, write_trainer

SITE = "lib/python3.9/site-packages"
CANN = "usr/local/Ascend/ascend-toolkit/latest"


@pytest.fixture(autouse=True)
def no_index(monkeypatch, tmp_path):
    """Without an index, `import` keeps its first guesses. test_projects.py has one."""
    monkeypatch.setenv("STACKBUILD_PIP_INDEX", str(tmp_path / "no-index"))


def installed(name, version, *requires, site=SITE, **more):
    record = f"{site}/{name.replace('-', '_')}-{version}.dist-info"
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    files = {"METADATA": "\n".join(lines), "INSTALLER": "pip\n", **more}
    return {f"{record}/{file}": text for file, text in files.items()}


def test_a_broken_venv_keeps_its_top_level_packages_and_loses_the_pins_that_break():
    write(
        installed("mindspore", "2.0.0", "numpy>=1.17", "Pillow>=6.2")
        | installed("Pillow", "11.3.0")
        | installed("numpy", "2.0.2")
        | installed("pip", "23.0")
        | installed("pandas", "2.2.3", "numpy", "pytz", "six", "tqdm; extra == 'all'")
        | installed("pytz", "2024.1")
        | installed("six", "1.15.0", REQUESTED="")
        | installed("tqdm", "4.66.1")
        | installed("opencv-python", "4.12.0.88", "numpy>=2; python_version >= '3.9'")
        | installed("hen", "1.0", "egg")
        | installed("egg", "1.0", "hen")
        | installed("mine", "1.0", "rich", **{"direct_url.json": '{"url": "file:///src/mine"}'})
        | installed("rich", "13.0.0")
        | {f"{SITE}/trap.pth": "import pathlib; pathlib.Path('ran').touch()"},
        "venv",
    )
    Path("venv/bin").mkdir()
    Path("venv/bin/python").symlink_to("gone")
    for source, env in (("venv", {}), ("venv/bin/python", {}), (None, {"VIRTUAL_ENV": "venv"})):
        stack, reported = imported(source, env=env)
        assert (stack["python"], stack["framework"]["version"]) == ("3.9", "2.0.0")
        assert stack["packages"]["pip"] == [
            *("egg==1.0", "opencv-python", "pandas==2.2.3"),
            *("rich==13.0.0", "six==1.15.0", "tqdm==4.66.1"),
        ]
        assert "pillow==11.3.0 is not compatible with MindSpore 2.0.0" in reported
        assert "mine is left out" in reported
    assert not Path("ran").exists()


def test_a_conda_prefix_gives_its_cuda_and_its_programs():
    origin = {"direct_url.json": '{"url": "file:///src/x"}', "INSTALLER": "conda"}
    write(
        installed("torch", "2.1.0")
        | installed("tqdm", "4.66.1", **origin)
        | {f"{SITE}/torch/version.py": "cuda: Optional[str] = '11.8'\n"}
        | {"conda-meta/ffmpeg-4.3-hf484d3e_0.json": "", "conda-meta/git-2.40-h0_0.json": ""}
        | {"conda-meta/history": "# update specs: ['ffmpeg']\n"},
        "train",
    )
    stack, _ = imported("train", platform="amd64")
    assert stack["cuda"] == {"version": "11.8"}
    assert stack["packages"] == {"pip": ["tqdm==4.66.1"], "conda": ["ffmpeg"]}


@pytest.mark.parametrize(
    ("text", "framework", "keys"),
    [
        ("torch==2.1.0+cu121\ntorchvision==0.16.0+cu121", "torch 2.1.0", {"cuda": "12.1"}),
        ("-i https://example.com/whl/cu118\ntorch==2.1.0", "torch 2.1.0", {"cuda": "11.8"}),
        ("torch==2.7.1\nnvidia-cuda-runtime-cu12==12.6.77", "torch 2.7.1", {"cuda": "12.6"}),
        ("torch==2.1.0+cu117", "torch 2.1.0", {"cuda": "11.8"}),
        ("torch==2.1.0+cpu\nnvidia-cublas-cu12==12.1.3.1", "torch 2.1.0+cpu", {}),
        ("-i https://example.com/cu121\nmindspore==2.0.0", "mindspore 2.0.0", {"cuda": "11.6"}),
        ("mindspore==2.0.0\ntorch==2.1.0\nnvidia-cublas-cu12", "mindspore 2.0.0", {}),
        ("torch\ntorch-npu<2.7", "torch 2.6.0", {"ascend": "8.2.RC1"}),
        ("torch==2.1.0a0+32f93b1", "torch 2.1.0", {}),
        ("torchvision==0.16.2", "torch 2.1.2", {}),
        ("torch>=2,<2.2", "torch 2.1.2", {}),
        ("paddlepaddle-gpu==2.6.1.post120", "paddle 2.6.1", {"cuda": "12.0"}),
        ("paddlepaddle==2.6.2\nnvidia-cublas-cu12==12.1.3.1", "paddle 2.6.2", {}),
        ("mindspore-gpu==1.10.0", "mindspore 1.10.0", {"cuda": None}),
        ("mindspore_ascend==1.8.1", "mindspore 1.8.1", {"ascend": "5.1.RC2"}),
        ("mindspore==2.0.0\nte @ file:///x/te-0.4.0-py3-none-any.whl", "", {"ascend": "6.3.RC1"}),
        ("torch==2.1.0\ntorch_npu==2.1.0.post6", "torch 2.1.0", {"ascend": "8.0.RC2"}),
        ("Package  Version\n---- ----\ntorch    2.1.0+cu121\npip 23.0", "", {"cuda": "12.1"}),
        ('[{"name": "torch", "version": "2.1.0+cu121"}]', "torch 2.1.0", {"cuda": "12.1"}),
    ],
)
def test_the_framework_and_its_device(text, framework, keys):
    stack, reported = from_text(text)
    assert framework in " ".join(stack["framework"].values())
    found = {"cuda": "version", "ascend": "cann"}
    assert {key: stack[key].get(inner) for key, inner in found.items() if key in stack} == keys
    assert "is left out" not in reported
    assert not any(
        "+" in pin or "nvidia" in pin for pin in stack.get("packages", {}).get("pip", ())
    )


def test_a_requirements_file_with_everything_that_pip_accepts():
    write(
        {
            "more/base.txt": "-r ../list.txt\n-c bounds.txt\nPandas[Excel]>=1.5\n",
            "more/bounds.txt": "pandas<2.2\nunwanted==1\n",
            "tool-1.0-py3-none-any.whl": "",
        }
    )
    stack, reported = from_text(
        "--extra-index-url https://me:hunter2@example.com/hunter2/simple\n"
        "-r more/base.txt\nmindspore==2.0.0 \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n"
        "Pillow==10.1.0  # new\nmindyolo==0.4.0\n"
        "colorama; sys_platform == 'win32'\ntomli; python_version < '3.11'\n"
        "-e git+https://hunter2@example.com/a.git#egg=cloned\n-e .\n./tool-1.0-py3-none-any.whl\n"
        "private @ https://example.com/private-1-py3-none-any.whl?token=hunter2\n"
        "public @ https://example.com/public-1-py3-none-any.whl\n"
        "certifi @ file:///croot/certifi_1690232220950/work/certifi\nexport TOKEN=hunter2\n",
        output="out/a.yaml",
    )
    assert stack["packages"]["pip"] == [
        *("./../tool-1.0-py3-none-any.whl", "certifi", "mindyolo", "pandas[excel]<2.2,>=1.5"),
        *("pillow<10", "public @ https://example.com/public-1-py3-none-any.whl", "tomli"),
    ]
    assert "list.txt:10: cloned is left out" in reported
    assert "list.txt:7: the lock chooses mindyolo" in reported
    assert "hunter2" not in reported + str(stack)


def test_a_compiled_list_and_a_freeze_show_what_is_only_a_dependency():
    compiled = (
        "# This file is autogenerated by pip-compile with Python 3.8\n"
        "pandas==2.0.3\n    # via -r requirements.in\npytz==2024.1\n    # via pandas\n"
        "torch==2.1.0\n    # via\n    #   -r requirements.in\n"
    )
    stack, _ = from_text(compiled)
    assert (stack["python"], stack["packages"]["pip"]) == ("3.8", ["pandas==2.0.3"])
    own = ["filelock", "fsspec", "Jinja2", "MarkupSafe", "mpmath", "networkx", "sympy", "triton"]
    freeze = "torch==2.7.1\nnvidia-nccl-cu12==2.26.5\nnvidia-cublas-cu12==12.6.4.1\ntqdm==4.66.1\n"
    stack, _ = from_text(freeze + "".join(f"{name}==3.0\n" for name in own))
    assert stack["packages"]["pip"] == ["tqdm==4.66.1"]
    assert stack["cuda"] == {"version": "12.6", "nccl": "2.26.5"}


def test_an_environment_yml():
    write(
        {
            "environment.yml": "name: Train\nchannels: [https://example.com/t/hunter2/x]\n"
            "dependencies:\n- python=3.10.13=h955ad1f_0\n- ncurses=6.4=h6a678d5_0\n"
            "- pytorch::pytorch=2.1.0=py3.10_cuda11.8_cudnn8.7.0_0\n- pytorch-cuda=11.8=h7_5\n"
            "- cuda-version=12.4\n- librosa=0.10.1=pyhd8ed1ab_0\n- matplotlib-base=3.8\n"
            "- scipy >=1.9, <2\n- ffmpeg=4.3=hf484d3e_0\n- pip\n- pip:\n  - timm==0.9.2\n"
            "variables: {TOKEN: hunter2}\n"
        }
    )
    stack, reported = imported("environment.yml", platform="amd64")
    assert (stack["python"], stack["cuda"]) == ("3.10", {"version": "11.8"})
    assert stack["packages"] == {
        "pip": ["librosa==0.10.1", "matplotlib==3.8.*", "scipy<2,>=1.9", "timm==0.9.2"],
        "conda": ["ffmpeg"],
    }
    assert "hunter2" not in reported
    assert import_environment("environment.yml").path == Path("stacks/train.yaml")


def test_an_image_whose_cann_and_python_do_not_fit_is_adjusted_to_the_framework(workspace):
    site = "home/ma-user/anaconda3/envs/MindSpore/lib/python3.10/site-packages"
    files = installed("mindspore", "2.0.0", site=site) | installed("te", "0.4.0", site=site)
    files |= installed("conda", "4.0", site=f"usr/{SITE}")
    files |= {"usr/bin/python3.9": b"\x7fELF", f"{CANN}/compiler/version.info": "Version=1.84.15"}
    lower = layer_of(workspace, files | installed("gone", "1.0", site=site))
    upper = layer_of(workspace, {f"{site}/.wh.gone-1.0.dist-info": ""})
    image = assemble("arm64", [lower, upper], settings={"Env": ["SECRET_KEY=hunter2"]})
    write_archive(workspace, "old.tar", [image])
    stack, reported = imported("old.tar", settings=workspace.settings, platform="arm64")
    assert (stack["python"], stack["ascend"]) == ("3.9", {"cann": "6.3.RC1"})
    assert "packages" not in stack
    assert "needs CANN 6.3.RC1, and the source pins 6.0.1" in reported
    assert "hunter2" not in reported


def test_an_image_built_by_stackbuild_gives_its_own_stack(workspace):
    env, files = {"API_KEY": "hunter2", "THREADS": "4"}, [{"from": "a.py", "to": "/a.py"}]
    write_trainer(workspace, seeds=(), env=env, files=files, packages={"apt": ["git"]})
    stack, reported = imported("image.tar", settings=workspace.settings)
    assert (stack["env"], stack["packages"]) == ({"THREADS": "4"}, {"apt": ["git"]})
    assert "`files` is left out" in reported
    assert "hunter2" not in reported


def test_the_command_prints_what_comes_next_and_overwrites_nothing():
    write({"list.txt": "mindspore==2.0.0\n", "stacks/mine.lock": "{}"})
    with open("list.txt") as stream:
        printed = stackbuild("import", "-", "--name", "Mine", stdin=stream).stdout
    assert [line.strip() for line in printed.splitlines()[-3:]] == [
        "stackbuild lock stacks/mine.yaml --update",
        "stackbuild build stacks/mine.yaml",
        "stackbuild test stacks/mine.yaml",
    ]
    write({"stacks/mine.yaml": "edited"})
    refusal = stackbuild("import", "list.txt", "--name", "mine", "--json", status=2)
    assert codes(json.loads(refusal.stdout)) == ["exists"]
    assert Path("stacks/mine.yaml").read_text() == "edited"


def test_a_choice_that_cannot_fit_writes_nothing():
    with pytest.raises(Fault) as failure:
        from_text("mindspore==2.0.0", python="3.12")
    assert codes(failure) == ["python-mismatch"]
    assert not Path("a.yaml").exists()


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("# nothing\n", "no-framework"),
        ("-r missing.txt\n", "unreadable"),
        ("[project]\nname = 'a'\n", "bad-source"),
        (b"ab\0\0", "encoding"),
        ("#" * (MAX_BYTES + 1), "input-limit"),
        ("a\n" * 5001, "input-limit"),
        ("a" * 2001, "input-limit"),
        ("\n" * 100_001, "input-limit"),
        ("torch\n" + "".join(f"a!={n}\n" for n in range(21)), "input-limit"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else None,
)
def test_bad_input(content, code):
    with pytest.raises(BadInput) as failure:
        from_text(content)
    assert codes(failure) == [code]


def test_an_interpreter_that_is_a_copy():
    write(installed("paddlepaddle", "2.6.2") | {"pyvenv.cfg": "home = /gone\n"}, "venv")
    Path("venv/bin").mkdir()
    shutil.copy(sys.executable, "venv/bin/python")
    stack, _ = imported(None, env={"PATH": str(Path("venv/bin").resolve())})
    assert (stack["python"], stack["framework"]["name"]) == ("3.9", "paddle")


@given(
    st.dictionaries(
        st.from_regex(r"[a-z]{1,6}(-[a-z]{1,4})?", fullmatch=True),
        st.from_regex(r"[1-9]\.[0-9]", fullmatch=True),
        min_size=1,
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gbk"]),
    st.sampled_from(["\n", "\r\n", "\r", " # 依赖\n", "\n\n"]),
    st.sampled_from(["{}=={}", " {} == {} ", "{}   {}", "{}=={} \\\n --hash=sha256:0"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_a_list_reads_the_same_however_it_was_saved(pins, encoding, end, form, case):
    content = "".join(case(form.format(*pin)) + end for pin in pins.items()).encode(encoding)
    texts = Texts()
    environment = read_text(texts.of_stream(io.BytesIO(content), "a"), "a", Path(), texts)
    assert {package.name: package.version for package in environment.packages} == pins


_PIECES = [
    *("torch", "numpy", "pillow", "torchvision", "torch-npu", "python", "cudatoolkit", "ffmpeg"),
    *(
        "==",
        "===",
        "=",
        ">=",
        "~=",
        "2.1.0",
        "1",
        ".*",
        "+cu118",
        "a",
        "é",
        " ",
        "[",
        "]",
        ";",
        ",",
    ),
    *(" @ ", "-e ", "-r ", "-i ", "file:///", "https://", "git+", ".whl", "-1-py3-none-any.whl"),
    *("#", "\\", "'", "%00", "python_version<'3'", "os_name~='x'", "/"),
]


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(
    st.lists(st.lists(st.sampled_from(_PIECES), max_size=6).map("".join), max_size=6), st.booleans()
)
def test_any_list_gives_a_stack_that_passes_check_or_a_finding(lines, is_conda):
    lines = [*lines, "mindspore==2.0.0"]
    text = yaml.safe_dump({"dependencies": lines}) if is_conda else "\n".join(lines)
    try:
        from_text(text)
    except BadInput as failure:
        assert codes(failure)[-1] in ("unreadable", "no-framework", "bad-source")


def test_a_name_of_an_unrelated_project_is_left_out_and_a_cuda_package_sets_the_device():
    Path("list.txt").write_text("torch==2.7.1\napex==0.1\nxformers==0.0.31\n")
    result = import_environment("list.txt")
    stack = check_stack(result.path).file.stack
    assert (stack.device, stack.packages.pip) == ("cuda", ("xformers==0.0.31",))
    assert "apex" in str(result.findings)


_DOCKERFILE_WORDS = (
    *(
        "\nRUN ",
        "\nENV ",
        "\nARG ",
        "\nFROM ",
        "\nCOPY ",
        " \\\n",
        " <<E\n",
        "\nE\n",
        "\n# ",
        " && ",
    ),
    *(
        "pip install ",
        "apt-get install ",
        "conda install ",
        "git clone ",
        "cd ",
        "-r ",
        "-e ",
        "-i ",
    ),
    *("torch==2.1 ", "python:3.10 ", "nvidia/cuda:12.1 ", "pytorch/pytorch:2.4 ", "x/cann:8.0 "),
    *("A=", "$A", "${A:-b}", "'", '"', "[", "]", "{}", ". ", "https://a/b ", "é", "--mount=x "),
)


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.sampled_from(_DOCKERFILE_WORDS), max_size=20).map("".join))
def test_any_dockerfile_gives_a_stack_that_passes_check_or_a_finding(text):
    try:
        from_text(f"FROM scratch\nRUN pip install tqdm\n{text}")
    except BadInput as failure:
        assert codes(failure)[-1] in ("unreadable", "no-framework")


def test_an_extra_for_cuda_avoids_a_release_that_has_no_plugin():
    facts = load_facts()
    jax, packages = facts.framework("jax"), {"jax": Package("jax", extras=("cuda13",))}
    arguments = (jax, "", packages, Environment("the source"), None)
    newest = likeliest_release(*arguments, facts)
    builds = [row for row in facts.cuda_builds if not row.is_about("jax", newest)]
    chosen = likeliest_release(*arguments, facts.model_copy(update={"cuda_builds": builds}))
    assert chosen != newest and any(row.is_about("jax", chosen) for row in builds)
