"""Anchors, merge keys and encodings."""

from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from stackbuild.check.checked import check_stack
from stackbuild.findings import BadInput
from stackbuild.stack.yaml_reader import parse_document


def parsed(text):
    return parse_document(text.encode(), "a.yaml")


@pytest.mark.parametrize("section", ["env", "labels", "waive"])
@pytest.mark.parametrize(
    "value", ["*a", "{<<: *a}", "{<<: [*a]}", "{<<: {<<: *a}}", "{<<: {OMP_Threads: 4, Empty: }}"]
)
def test_names_keep_their_case_wherever_the_anchor_is(section, value):
    document = parsed(f"elsewhere: &a {{OMP_Threads: 4, Empty: }}\n{section}: {value}")
    assert document.data[section] == {"OMP_Threads": "4", "Empty": ""}
    assert document.data["elsewhere"] == {"omp_threads": "4"}


def test_a_section_inside_an_anchor_and_an_anchor_inside_a_section():
    data = parsed("x: &a {Labels: {A: b}}\n<<: *a\nenv: &b {Name: torch}\nframework: *b").data
    assert (data["labels"], data["framework"]) == ({"A": "b"}, {"name": "torch"})


def test_a_value_has_the_line_that_sets_it():
    document = parsed("x: &a\n  A: 1\n  B: 1\nenv:\n  <<: *a\n  B: 2")
    assert [document.where("env", name) for name in "AB"] == ["a.yaml:2", "a.yaml:6"]


NAMES = st.dictionaries(st.sampled_from(["Aa", "BB", "cc", "D_d"]), st.sampled_from("pqr"))


@given(NAMES, NAMES, NAMES)
def test_merges_give_what_pyyaml_gives(first, second, own):
    text = f"one: &a {first}\ntwo: &b {second}\nenv: {{<<: [*a, *b], {str(own)[1:]}"
    assert parsed(text).data["env"] == yaml.safe_load(text)["env"]


def test_merges_count_towards_the_limits():
    lines = [f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}" for n in range(1, 15)]
    with pytest.raises(BadInput, match="input-limit"):
        parsed("\n".join(["a0: &a0 {}", *lines]))


@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "utf-16", "utf-16-le", "utf-32"])
def test_check_reads_the_encodings_that_import_reads(encoding):
    text = "extends: jax-0.10-cpu  # 基础镜像\nenv: {TITLE: 训练，第一版}\n"  # noqa: RUF001
    Path("stack.yaml").write_bytes(text.encode(encoding))
    assert check_stack("stack.yaml").stack.env["TITLE"] == yaml.safe_load(text)["env"]["TITLE"]
