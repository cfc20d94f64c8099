"""Which files an entry of `files` and a `project` select."""

import fnmatch
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.api import BadInput, render_stack
from stackbuild.copies.exclusions import Exclusions
from stackbuild.oci.archive_writer import archive_chunks
from stackbuild.oci.entries import Kind
from stackbuild.project.archive import project_files
from stackbuild.project.ignore_files import ignored_by
from stackbuild.stack.python_sections import Project
from tests.support.commands import codes, run
from tests.support.plans import (
    copied_files,
    findings_of,
    plan_of,
    stack_with_shipped_lock,
    write_tree,
)

FILES = {
    "a.py",
    "top.pem",
    "sub/deep.pem",
    "sub/secret.txt",
    "secret.txt",
    "data/raw/c",
    "sub/data/d",
}


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [
        (["/secret.txt"], {"secret.txt"}),
        (["./data"], {"data/raw/c"}),
        (["**/*.pem"], {"top.pem", "sub/deep.pem"}),
        (["data/"], {"data/raw/c", "sub/data/d"}),
        (["*.pem", "!sub/deep.pem"], {"top.pem"}),
        (["*", "!*/", "!*.py"], FILES - {"a.py"}),
        # These keep the meaning that they had as shell patterns.
        (["data/*c"], {"data/raw/c"}),
        (["a.py/"], {"a.py"}),
    ],
)
def test_exclude_follows_gitignore(patterns, left_out):
    write_tree("src", FILES)
    assert copied_files(exclude=patterns) == FILES - left_out


NAMES = st.text("ab.#[\\ ", min_size=1, max_size=3)
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)


@given(PATHS, st.lists(st.text("ab.*?/#[]-\\", min_size=1, max_size=5), max_size=3), st.booleans())
def test_what_a_shell_pattern_excluded_stays_excluded(path, patterns, is_directory):
    verdict = Exclusions(patterns).verdict(path, is_directory)
    texts = (path, path.rpartition("/")[2])
    if any(fnmatch.fnmatchcase(text, one.rstrip("/")) for text in texts for one in patterns):
        assert verdict is True


def test_a_pattern_that_matches_nothing_warns():
    write_tree("src", FILES)
    entry = {"from": "src", "to": "/app", "exclude": ["*.pem", "src/data", "top.pem", "[z-a]"]}
    first, second = findings_of(files=[entry], waive={"possible-secret": "empty files"})[:2]
    assert first.code == second.code == "unused-exclude"
    assert "'src/data'" in first.message and "'[z-a]'" in second.message


GITIGNORE = "\ufeff*.pem\r\n/secret.txt\r\n# a.py\r\ndata/\r\n!data/raw/c\r\n"


def test_a_gitignore_leaves_out_what_git_does():
    write_tree("src", FILES)
    write_tree("src", {".gitignore": GITIGNORE, "sub/.gitignore": "!deep.pem\n*.txt\n"})
    outside_a_checkout = copied_files(ignore="src/.gitignore")
    run("git", "init", "src")
    assert outside_a_checkout == set(
        run("git", "-C", "src", "ls-files", "-o", "--exclude-standard").stdout.split()
    )
    assert outside_a_checkout == {".gitignore", "a.py", "sub/.gitignore", "sub/deep.pem"}
    write_tree("src", ["data/untracked"])
    run("git", "-C", "src", "add", "--force", "data/raw/c")
    assert copied_files(ignore="src/.gitignore") == outside_a_checkout | {"data/raw/c"}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("*.pem\ndata\n", FILES - {"top.pem", "data/raw/c"}),
        ("**/*.pem\n./sub/\n", {"a.py", "secret.txt", "data/raw/c"}),
        ("**.txt\n", FILES - {"secret.txt", "sub/secret.txt"}),
        ("*\n!sub/data\n ! a.py\n", {"a.py", "sub/data/d"}),
        ("*\n!**/*.pem\ntop.pem\n", {"sub/deep.pem"}),
        ("A.PY\n", FILES),
    ],
)
def test_a_dockerignore_has_dockers_rules(text, kept):
    write_tree("src", FILES)
    Path("Dockerfile.dockerignore").write_text("")
    write_tree("elsewhere", {".dockerignore": text})
    assert copied_files(ignore="elsewhere/.dockerignore") == kept


@given(st.text("ab.*?/#[]!-\\ \n", max_size=20), PATHS, st.sampled_from([".dockerignore", "other"]))
def test_any_ignore_file_can_be_read(tmp_path_factory, text, path, name):
    file = tmp_path_factory.getbasetemp() / name
    file.write_text(f"{text}\n**\n")
    assert ignored_by(file, file.parent)(f"x{path}x", False)


def test_patterns_start_at_the_ignore_files_directory_and_exclude_overrules_them():
    write_tree("src", FILES)
    Path(".gitignore").write_text("/src/sub\n/data\n*.pem\n")
    assert copied_files(ignore=".gitignore", exclude=["!top.pem"]) == {
        *("a.py", "top.pem", "secret.txt", "data/raw/c")
    }
    Path(".gitignore").write_text("src/\n")
    entry = {"from": "src", "to": "/app", "ignore": ".gitignore"}
    assert [one.code for one in findings_of(files=[entry])] == ["nothing-copied"]
    with pytest.raises(BadInput) as failure:
        plan_of(files=[{**entry, "ignore": ".gitignor"}])
    assert codes(failure) == ["missing-file"]


def test_a_project_honours_dockerignore_and_else_gitignore():
    package = ["pkg/__init__.py", "pkg/.defaults.yaml", "pkg/lib/libfast.so"]
    write_tree("p", [*package, "pyproject.toml", "README.md", "a.md", "runs/x", "pkg/.DS_Store"])
    write_tree("p", {".gitignore": "runs/\n"})
    always = {*package, "pyproject.toml", "README.md"}
    assert set(project_files(Path(), Project(path="p"))) == always | {"a.md"}
    write_tree("p", {".dockerignore": "*.md\n"})
    assert set(project_files(Path(), Project(path="p"))) == always | {"runs/x"}
    named = Project(path="p", ignore="p/.gitignore")
    assert set(project_files(Path(), named)) == always | {"a.md"}


def test_our_outputs_do_not_change_the_image(monkeypatch):
    monkeypatch.setenv("STACKBUILD_CACHE", "cache")
    stack = stack_with_shipped_lock(files=[{"from": ".", "to": "/workspace"}])
    write_tree(".", {"theirs.tar": b"oci-layout" + bytes(1000), "context/a": ""})

    def rendered():
        result = render_stack(stack, "out", dockerfile_only=True)
        return result.dockerfile.read_text(), result.findings

    before, findings = rendered()
    assert not findings
    write_tree(".", ["out/context/x", "cache/blobs/x", "records/a-0123456789ab.evidence.json"])
    Path("dist").mkdir()
    Path("dist/mine.tar").write_bytes(b"".join(archive_chunks({}, Path)))
    after, (finding,) = rendered()
    assert after == before
    assert finding.code == "output-left-out" and "dist/mine.tar" in finding.message
    Path("theirs.tar").write_text("changed")
    assert rendered()[0] != before


def snapshot():
    write_tree("hub", {"blobs/123": "weights", "shared/inner/a": "a"})
    write_tree("src", ["config.json"])
    os.symlink("../hub/blobs/123", "src/model.safetensors")
    os.symlink(Path("hub/shared").absolute(), "src/shared")
    os.symlink("inner/a", "hub/shared/near")
    os.symlink("config.json", "src/alias")
    os.symlink("/only/in/the/image", "src/later")


def test_following_links_copies_what_is_outside_and_keeps_the_other_links():
    snapshot()
    (copy,) = plan_of(files=[{"from": "src", "to": "/m", "follow_links": True}]).copies.files
    links = {item.relative for item in copy.items if item.kind is Kind.SYMLINK}
    sizes = {item.relative: item.size for item in copy.items if item.kind is Kind.FILE}
    assert links == {"alias", "later", "shared/near"}
    assert sizes == {"config.json": 0, "model.safetensors": 7, "shared/inner/a": 1}


def test_a_loop_of_followed_links_is_refused():
    write_tree("src", ["a"])
    os.symlink(Path("src").absolute(), "src/again")
    with pytest.raises(BadInput, match="contains it"):
        copied_files(follow_links=True)
