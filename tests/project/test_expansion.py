"""What a stack takes from requirements files, from a project, and from the project's lock."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from stackbuild.api import BadInput
from stackbuild.check.checked import check_stack
from stackbuild.check.lock_inputs import inputs_of
from stackbuild.project.checkout import version_described_as
from stackbuild.project.poetry import specifier_of
from stackbuild.project.setup_script import Computed, SetupScript
from stackbuild.project.tree import DirectoryTree
from stackbuild.stack.git_url import parse_git_url
from stackbuild.stack.validation import Invalid
from tests.support.commands import codes, write_stack
from tests.support.importing import write
from tests.support.repositories import commit, git

COMMIT = "0123456789abcdef0123456789abcdef01234567"
PYPROJECT = """
[build-system]
requires = ["hatchling"]

[project]
name = "Demo"
dynamic = ["version"]
dependencies = ["torch>=2.4", "tool", "colorama; sys_platform == 'win32'"]
optional-dependencies = {plots = ["matplotlib"], all = ["demo[plots]", "rich"]}

[dependency-groups]
lint = ["ruff"]
dev = [{include-group = "lint"}, "pytest"]

[tool.uv.sources]
tool = {git = "https://example.org/tool.git", tag = "v1"}
"""


def checked(**keys):
    return check_stack(write_stack(**{"python": "3.11", "framework": "none", **keys}))


def test_a_requirements_file_is_followed_as_pip_follows_it():
    write(
        {
            "more/list.txt": "\ufeff-c bounds.txt\r\n-r ../base.txt\r\nTorch==2.7.1+cu128 \\\r\n"
            "  --hash=sha256:00\r\n-e git+https://example.org/a.git@v1#egg=cloned\r\n",
            "more/bounds.txt": "numpy<2  # old\n",
            "base.txt": "--extra-index-url https://me:hunter2@example.org/simple\n./tool\n"
            "pywin32; sys_platform == 'win32'\n",
            "tool/setup.py": "",
        }
    )
    result = checked(packages={"pip": ["tqdm", "-r more/list.txt"]}, cuda=True)
    stack = result.stack
    assert stack.packages.pip == (
        "tqdm",
        "./tool",
        "torch",
        "cloned @ git+https://example.org/a.git@v1",
    )
    assert (str(stack.framework), stack.cuda.version) == ("torch 2.7.1", "12.8")
    assert (stack.constraints, list(stack.indexes)) == (("numpy<2",), ["extra-1"])
    assert result.where("packages", "pip", 2) == "more/list.txt:3"
    assert "hunter2" not in f"{stack!r} {stack.as_data()} {inputs_of(result)}"


def test_an_empty_requirements_file_warns():
    write({"list.txt": "# The export failed.\n"})
    assert codes(checked(packages={"pip": "-r list.txt"})) == ["empty-file"]


def test_the_stack_overrides_and_excludes_what_a_file_asks_for():
    write({"list.txt": "pillow==10.0.0\napex\npaddlepaddle==2.6.2\n"})
    keys = {"overrides": ["pillow<10"], "excludes": ["Apex"], "cuda": True}
    stack = checked(packages={"pip": "-r list.txt"}, **keys).stack
    assert stack.packages.pip == ("pillow", "paddlepaddle-gpu")


def test_a_project_with_extras_groups_and_sources():
    write({"pyproject.toml": PYPROJECT})
    stack = checked(project={"path": ".", "extras": ["all"], "groups": ["dev"]}).file.stack
    assert set(stack.packages.pip) == {
        *("torch", "tool @ git+https://example.org/tool.git@v1"),
        *("matplotlib", "rich", "ruff", "pytest"),
    }
    assert str(stack.framework) == "torch >=2.4"


def test_only_a_change_of_the_dependencies_changes_the_inputs_of_the_lock():
    write({"pyproject.toml": PYPROJECT, "demo/__init__.py": "__version__ = '1'"})
    before = inputs_of(checked(project="."))
    write({"demo/__init__.py": "__version__ = '2'", "demo/fast.c": ""})
    write({"pyproject.toml": PYPROJECT + "[tool.ruff]\nline-length = 80\n"})
    assert inputs_of(checked(project=".")) == before
    write({"pyproject.toml": PYPROJECT.replace('"tool",', '"tool", "tqdm",')})
    assert inputs_of(checked(project=".")) != before


PYLOCK = f"""
lock-version = "1.0"
packages = [
  {{name = "torch", version = "2.7.1"}},
  {{name = "sympy", version = "1.12", marker = "python_version < '3.11'"}},
  {{name = "sympy", version = "1.14", marker = "python_version >= '3.11'"}},
  {{name = "tool", vcs = {{url = "https://example.org/tool.git", commit-id = "{COMMIT}"}}}},
]
"""
POETRY_LOCK = f"""
[[package]]
name = "torch"
version = "2.7.1"
[[package]]
name = "sympy"
version = "1.14"
python-versions = ">=3.11"
[[package]]
name = "sympy"
version = "1.12"
python-versions = "<3.11"
[[package]]
name = "tool"
version = "1"
[package.source]
type = "git"
url = "https://example.org/tool.git"
reference = "v1"
resolved_reference = "{COMMIT}"
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [("pylock.toml", PYLOCK), ("poetry.lock", POETRY_LOCK)],
    ids=["pylock", "poetry"],
)
def test_the_versions_and_commits_of_a_projects_lock_are_kept(name, text):
    write({"pyproject.toml": PYPROJECT, name: text})
    stack = checked(project=".").stack
    assert stack.constraints == ("torch==2.7.1", "sympy==1.14")
    assert f"tool @ git+https://example.org/tool.git@{COMMIT}" in stack.packages.pip
    assert str(stack.framework) == "torch 2.7.1"
    write({"pyproject.toml": PYPROJECT.replace("torch>=2.4", "torch>=2.8")})
    stale = checked(project=".")
    assert (codes(stale), stale.stack.constraints) == (["not-followed"], ("sympy==1.14",))


def test_poetrys_own_tables():
    write(
        {
            "pyproject.toml": """
            [tool.poetry]
            name = "demo"
            package-mode = false
            extras = {plots = ["Matplotlib"]}
            source = [{name = "Corp", url = "https://example.org/simple", priority = "explicit"}]
            group.test.dependencies = {pytest = "*"}
            [tool.poetry.dependencies]
            python = "^3.12"
            inner = {version = "~1.2", source = "Corp", extras = ["fast"]}
            matplotlib = {version = "^0.3.1", optional = true}
            old = {version = "1", python = "<3.9"}
            tool = {git = "git@example.org:team/tool.git", branch = "next"}
            """
        }
    )
    result = checked(project={"path": ".", "extras": "plots", "groups": "test"})
    assert set(result.stack.packages.pip) == {
        *("inner[fast]<1.3,>=1.2", "matplotlib<0.4,>=0.3.1", "pytest"),
        "tool @ git+ssh://git@example.org/team/tool.git@next",
    }
    assert result.stack.indexes["corp"].packages == ("inner",)
    assert codes(result) == ["python-mismatch", "project-not-installed"]


@pytest.mark.parametrize(
    ("script", "requires"),
    [
        ("BASE = ['a']\nBASE += ['b']\nsetup(install_requires=BASE + ['c'])", ["a", "b", "c"]),
        ("args = dict(install_requires=['a'])\nsetuptools.setup(**args)", ["a"]),
        (
            "_deps = ['a>=1', 'b']\ndeps = parse(_deps)\nsetup(install_requires=[deps['a']])",
            ["a>=1"],
        ),
        (
            "with open('r/base.txt') as f:\n  lines = f.readlines()\n"
            "with open('r/dev.txt') as f:\n  dev = f.readlines()\nsetup(install_requires=lines)",
            ["-r r/base.txt"],
        ),
        (
            "def read(name=os.path.join(HERE, 'r', 'base.txt')): pass\n"
            "if __name__ == '__main__':\n  setup(install_requires=read())",
            ["-r r/base.txt"],
        ),
        ("def nothing():\n  return\nsetup(name='a')", None),
    ],
    ids=range(6),
)
def test_a_setup_script_is_read_and_not_run(script, requires):
    write({"r/base.txt": "", "r/dev.txt": ""})
    assert SetupScript(script, DirectoryTree(Path())).requirements("install_requires") == requires


def test_a_version_from_git_tags():
    commit(".", {"pyproject.toml": PYPROJECT.replace("hatchling", "hatch-vcs")})
    assert codes(checked(project=".")) == ["assumed"]
    git(".", "tag", "v1.4")
    assert checked(project=".").stack.project.version == "1.4"
    assert version_described_as("v1.4-3-g0123abc") == "1.5.dev3"


@pytest.mark.parametrize(
    ("files", "keys", "code", "where"),
    [
        ({}, {"project": "."}, "missing-file", "stack.yaml:3"),
        ({"pyproject.toml": "[project"}, {"project": "."}, "bad-project", "pyproject.toml"),
        ({"pyproject.toml": "project = 1"}, {"project": "."}, "bad-project", "pyproject.toml"),
        ({"setup.py": "setup(install_requires=f())"}, {"project": "."}, "bad-project", "setup.py"),
        (
            {"setup.py": ""},
            {"project": {"path": ".", "extras": "x"}},
            "bad-project",
            "stack.yaml:3",
        ),
        ({"setup.py": "", "uv.lock": "?"}, {"project": "."}, "bad-project", "uv.lock"),
        (
            {"setup.py": "", "poetry.lock": "package = [1]"},
            {"project": "."},
            "bad-project",
            "poetry.lock",
        ),
        ({"a.txt": "\nnumpy=1"}, {"packages": {"pip": "-r a.txt"}}, "invalid-value", "a.txt:2"),
        ({"a.txt": "-r b.txt"}, {"packages": {"pip": "-r a.txt"}}, "missing-file", "a.txt:1"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_place(files, keys, code, where):
    write(files)
    with pytest.raises(BadInput) as failure:
        checked(**keys)
    assert [(one.code, one.where) for one in failure.value.findings] == [(code, where)]


@given(st.sampled_from("^~"), st.lists(st.integers(0, 3), min_size=1, max_size=3))
def test_poetrys_ranges_have_their_start_and_not_the_next_major_release(operator, fields):
    version = ".".join(map(str, fields))
    allowed = SpecifierSet(specifier_of(operator + version))
    assert version in allowed and str(fields[0] + 1) not in allowed


_URL_PARTS = ("https://", "ssh://", "git@", "host", "/a", ".git", "@v1", "@-x", "#subdirectory=")


@given(
    st.lists(st.sampled_from([*_URL_PARTS, "..", ":pw@", " ", "'", "%0a", "[", "b"])).map("".join)
)
def test_a_repositorys_address_is_refused_or_plain_and_reads_back(text):
    with suppress(Invalid):
        parsed = parse_git_url(f"git+{text}")
        assert parse_git_url(str(parsed)) == parsed
        assert not set(str(parsed)) & set(" '\n") and ":pw@" not in str(parsed)
        assert not (parsed.ref or "").startswith("-") and not (
            parsed.subdirectory or ""
        ).startswith(".")


_STATEMENTS = (
    "a = b",
    "b = a + a",
    "a = ['x']",
    "a = a['k']",
    "a['k'] = a",
    "a.append(b)",
    "a, b = f(a)",
)


@given(st.lists(st.sampled_from([*_STATEMENTS, "def f(): a", "a = {'k': b}", "b = dict(k=a)"])))
def test_any_setup_script_gives_strings_or_is_computed(lines):
    source = "\n".join([*lines, "setup(install_requires=a, extras_require=b, **a)"])
    script = SetupScript(source, DirectoryTree(Path()))
    with suppress(Computed):
        assert set(script.requirements("install_requires")) <= {"x"}
    assert script.extras().keys() <= {"k"}
