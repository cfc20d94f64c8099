"""What the archive of a source directory leaves out, and the warning about it."""

from pathlib import Path

import pytest

from stackbuild.cache.source_archives import left_out_data, sha256_of_local
from stackbuild.check.checked import check_stack
from stackbuild.check.left_out import left_out_files
from tests.support.commands import write_stack

RELEASED_HASH = "22c1cc14e3a3bd4004c54d020afccbc9adbafb379e319a0847129d64bf785bbc"


def make_source(*paths):
    for name in ("setup.py", "tool/__init__.py", *paths):
        path = Path("mytool", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return Path("mytool")


@pytest.mark.parametrize(
    "path",
    [
        "tool/lib/libfast.so",
        "lib/libfast.so",
        "tool/_C.cpython-311-x86_64-linux-gnu.so",
        "tool/.defaults.yaml",
        "tool/data/.index",
        "src/space/.defaults.yaml",
    ],
)
def test_data_that_is_left_out_is_reported(path):
    assert left_out_data(make_source(path)) == [path]


def test_the_files_of_tools_and_earlier_builds_are_not_reported():
    paths = [".gitignore", ".env", "docs/.nojekyll", "tool/.gitkeep", "tool/.mypy_cache/a"]
    paths += ["build/lib/liba.so", "env/pyvenv.cfg", "env/lib/liba.so", "tool/a.o"]
    paths += ["tool/fast.c", "tool/fast.cpython-311-x86_64-linux-gnu.so", "tool/liba.so.1"]
    assert left_out_data(make_source(*paths)) == []


def test_the_warning_names_the_entry_and_its_files():
    make_source("tool/lib/libfast.so", "tool/.defaults.yaml")
    stack = write_stack(packages={"pip": ["tqdm", "./mytool"]})
    (finding,) = left_out_files(check_stack(stack).file)
    assert (finding.code, finding.where) == ("files-left-out", "stack.yaml:8")
    assert finding.detail.split() == ["tool/.defaults.yaml", "tool/lib/libfast.so"]


def test_the_hash_is_the_one_in_locks_of_release_0_3():
    source = make_source("tool/lib/libfast.so", "tool/.defaults.yaml")
    assert sha256_of_local(source) == RELEASED_HASH


def test_check_gives_the_warning():
    make_source("tool/.defaults.yaml")
    (finding,) = check_stack(write_stack(packages={"pip": ["./mytool"]})).findings
    assert (finding.code, finding.severity) == ("files-left-out", "warning")
