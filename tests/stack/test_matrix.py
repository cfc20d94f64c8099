"""`matrix`, and `extends` with several parents."""

from pathlib import Path

import pytest

from stackbuild.api import BadInput, check_stacks, list_stacks
from stackbuild.check.checked import check_stack
from tests.support.commands import codes, report, write_stack
from tests.support.importing import write

TRAIN = """
framework: {name: torch}
cuda: {gpus: [A100]}
matrix:
  python: [3.10, 3.11]
  framework: [2.7.1, {name: paddle, version: 2.6.2}]
  device: [cpu, cuda]
"""


def test_each_combination_is_a_stack_with_its_own_name_and_lock():
    write({"stacks/train.yaml": TRAIN})
    stacks = {one.stack.name: one for one in check_stacks("train").stacks}
    assert len(stacks) == 8 and stacks.keys() <= list_stacks().stacks.keys()
    gpu, cpu = stacks["train-py3.10-torch2.7.1-cuda"], stacks["train-py3.11-paddle2.6.2-cpu"]
    assert (gpu.stack.python, gpu.stack.cuda.gpus, cpu.stack.cuda) == ("3.10", ("A100",), None)
    assert gpu.file.lock_path == Path("stacks/train-py3.10-torch2.7.1-cuda.lock")
    for reference in (gpu.stack.name, gpu.file.path):
        assert check_stack(reference).stack == gpu.stack


def test_a_mismatch_is_reported_at_its_choice():
    matrix = "matrix:\n  python:\n  - 3.11\n  - 3.8"
    write({"a.yaml": "framework: {name: torch, version: 2.7.1}\n" + matrix})
    (found,) = check_stacks("a.yaml").findings
    assert (found.code, found.where) == ("python-mismatch", "a.yaml:5")
    assert "a-py3.8" in found.detail


def test_a_command_for_one_stack_names_a_variant_that_works():
    write({"train.yaml": TRAIN})
    with pytest.raises(BadInput) as failure:
        check_stack("train.yaml")
    assert check_stack(failure.value.findings[0].fix.split()[-1]).fits


@pytest.mark.parametrize(
    ("matrix", "code"),
    [
        ("[a]", "invalid-value"),
        ("{base: [debian:11]}", "unknown-key"),
        ("{python: 3.9}", "invalid-value"),
        ("{python: [3.9, 3.9]}", "invalid-value"),
        ("{python: [[3.9], 3.8]}", "invalid-value"),
        ("{device: [tpu, cpu]}", "invalid-value"),
        (f"{{python: {list(range(1, 102))}}}", "input-limit"),
    ],
    ids=lambda value: value[:20],
)
def test_an_invalid_matrix(matrix, code):
    write({"a.yaml": f"python: 3.9\nmatrix: {matrix}"})
    with pytest.raises(BadInput) as failure:
        check_stacks("a.yaml")
    assert codes(failure)[0] == code


def test_lock_takes_several_stacks_and_one_failure_stops_no_other(mirror):
    write_stack("good.yaml", matrix={"device": ["cpu"], "framework": ["2.0.0", "none"]})
    write_stack("bad.yaml", packages={"pip": ["absent"]})
    assert "unresolvable" in codes(report("lock", "bad.yaml", "good.yaml", status=1))
    locks = report("lock", "good.yaml", "--check")["locks"]
    assert [one["path"] for one in locks] == ["good-mindspore2.0.0-cpu.lock", "good-none-cpu.lock"]


def test_later_parents_take_precedence_and_a_shared_ancestor_counts_once():
    write(
        {
            "base.yaml": "python: 3.9\nrun: [prepare]\npackages: {pip: [tqdm==4.1]}",
            "mix/audio.yaml": "extends: ../base.yaml\npackages: {pip: [-r audio.txt]}",
            "mix/audio.txt": "librosa",
            "new.yaml": "extends: base.yaml\npython: 3.11\npackages: {pip: [tqdm==4.2]}",
            "all.yaml": "extends: [mix/audio.yaml, new.yaml]\nrun: [finish]",
        }
    )
    stack = check_stack("all.yaml").stack
    assert (stack.python, stack.run) == ("3.11", ("prepare", "finish"))
    assert stack.packages.pip == ("tqdm==4.2", "librosa")
