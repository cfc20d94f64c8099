"""How the heavy workflow splits its tests into jobs."""

import json
import re
import sys

import pytest

from tests.support.commands import REPOSITORY, run


@pytest.fixture(scope="module")
def jobs():
    printed = run(sys.executable, REPOSITORY / "scripts/heavy-jobs.py").stdout
    return {job["name"]: job["keywords"] for job in json.loads(printed)}


def is_selected(test, keywords):
    """Evaluate a `-k` expression as pytest does: a word is true if the test's name contains it."""

    def value(match):
        word = match[0]
        return word if word in ("and", "or", "not") else str(word in test)

    return eval(re.sub(r"[\w.-]+", value, keywords))


@pytest.mark.parametrize(
    ("test", "job"),
    [
        ("test_cuda.py::test_devel_with_paddle", "cuda-compilers"),
        ("test_cuda.py::test_trains[paddle-2.6-cuda11.8]", "cuda-11-and-13"),
        ("test_cuda.py::test_new", "cuda-12"),
        ("test_new.py::test_new", "others"),
    ],
)
def test_a_test_is_in_exactly_one_job(jobs, test, job):
    assert [name for name, keywords in jobs.items() if is_selected(test, keywords)] == [job]


def test_the_jobs_name_files_that_have_heavy_tests(jobs):
    """After a rename, a file's tests would move to the last job and could fill its disk."""
    named = set(re.findall(r"\w+\.py", " ".join(jobs.values())))
    paths = (REPOSITORY / "tests").rglob("test_*.py")
    heavy = {path.name for path in paths if "mark.heavy" in path.read_text()}
    assert named and named <= heavy
