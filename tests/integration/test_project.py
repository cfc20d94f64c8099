"""A repository with uv.lock, a git dependency and a private index, built for real."""

import json
import tarfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from stackbuild.fileio import parse_toml
from tests.support.archives import make_wheel
from tests.support.commands import report, run, stackbuild
from tests.support.importing import write
from tests.support.repositories import commit, git, package, serve
from tests.support.small_stack import write_stack_like

TOKEN = "hunter2-token"
PYPROJECT = """
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"

[project]
name = "demo"
dynamic = ["version"]
requires-python = ">=3.9"
dependencies = ["inner", "tool"]
optional-dependencies = {{plots = ["plotter"]}}
scripts = {{demo = "demo:main"}}

[tool.setuptools_scm]

[tool.uv]
override-dependencies = ["helper==2.0"]
sources = {{tool = {{git = "{git}", subdirectory = "python"}}, inner = {{index = "corp"}}}}
index = [{{name = "corp", url = "{index}"}}]
"""
VERSIONS = """
import importlib.metadata as m, json
print(json.dumps({one.metadata["Name"]: [one.version, one.requires] for one in m.distributions()}))
"""


@pytest.fixture
def repository(small, server, monkeypatch):
    """The stack file of a project whose index has newer releases than its uv.lock."""
    wheels = [make_wheel(name, "2.0") for name in ("helper", "plotter")]
    wheels.append(make_wheel("inner", "1.0", requires=["helper==1.0"]))
    index = server.put_index("private", *wheels)
    server.credentials["private"] = f"ci:{TOKEN}"
    monkeypatch.setenv("UV_INDEX_CORP_USERNAME", "ci")
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", TOKEN)
    # With static metadata, uv locks this package without building it.
    static = '[project]\nname = "tool"\nversion = "1.0"\ndependencies = ["helper<2"]\n'
    commit("tool", {"python/pyproject.toml": static, "python/tool.py": package("tool")["tool.py"]})
    files = {
        "pyproject.toml": PYPROJECT.format(git=serve(server, "tool"), index=index),
        "src/demo/__init__.py": "import inner, plotter, tool\ndef main(): print('first')\n",
        ".gitignore": "ignored.py\n",
    }
    commit("demo", files)
    git("demo", "tag", "v0.3")
    run(find_uv_bin(), "lock", "--no-cache", cwd="demo")
    server.put_index("private", *wheels, make_wheel("inner", "1.1"), make_wheel("plotter", "3.0"))
    write({"demo/.env": TOKEN, "demo/src/demo/ignored.py": TOKEN})
    return write_stack_like(
        small, "demo", framework="none", project={"path": ".", "extras": ["plots"]}
    )


def layers_of(archive):
    with tarfile.open(archive) as tar:
        (manifest,) = json.load(tar.extractfile("manifest.json"))
        return {name: tar.getmember(name).size for name in manifest["Layers"]}


def test_from_a_repository_to_an_image_and_a_bundle(repository, server, tmp_path):
    built = stackbuild("build", repository, "--test", "-o", "first.tar")
    installed = json.loads(stackbuild("run", repository, "--", "python", "-c", VERSIONS).stdout)
    pins = parse_toml(Path("demo/uv.lock").read_text())["package"]
    expected = {one["name"]: one.get("version", "0.3") for one in pins}
    assert {name: version for name, (version, _) in installed.items() if name != "pip"} == expected
    assert installed["inner"][1] == installed["tool"][1] == ["helper==2.0"]
    search = f"grep -rl {TOKEN} /etc /opt/stackbuild /opt/python/lib/python3.9/site-packages"
    stackbuild("run", repository, "--", "bash", "-c", search, status=1)
    lock = repository.with_suffix(".lock").read_text()
    assert TOKEN not in lock + built.stdout + built.stderr and "/private" not in lock
    assert git("tool", "rev-parse", "HEAD") in lock

    code = Path("demo/src/demo/__init__.py")
    code.write_text(code.read_text().replace("first", "second"))
    report("lock", repository, "--check")
    second = report("build", repository, "-o", "second.tar")
    first_layers, layers = layers_of("first.tar"), layers_of("second.tar")
    remade = [size for name, size in layers.items() if name not in first_layers]
    assert len(remade) == 2 and sum(remade) < 1 << 20
    assert stackbuild("run", repository, "--", "demo").stdout == "second\n"

    report("bundle", repository, "-o", "demo.bundle")
    Path("demo").rename("gone")
    server.requests.clear()
    assert report("build", "demo.bundle", "--offline")["digest"] == second["digest"]
    assert not server.requests


@pytest.mark.heavy
def test_its_bundle_builds_with_an_empty_cache_and_no_network(repository, tmp_path):
    digest = report("build", repository)["digest"]
    report("bundle", repository, "-o", "demo.bundle")
    options = {"before": ("unshare", "--net"), "env": {"STACKBUILD_CACHE": tmp_path / "empty"}}
    assert report("build", "demo.bundle", **options)["digest"] == digest


@pytest.mark.heavy
def test_its_dockerfile_installs_the_same_packages(repository, docker):
    report("build", repository)
    native = stackbuild("run", repository, "--", "python", "-c", VERSIONS).stdout
    stackbuild("render", repository, "-o", "rendered")
    run("docker", "build", "--network=none", "--tag=demo", "rendered", env=docker)
    rendered = run(
        "docker", "run", "--rm", "--network=none", "demo", "python", "-c", VERSIONS, env=docker
    )
    assert json.loads(rendered.stdout) == json.loads(native)
