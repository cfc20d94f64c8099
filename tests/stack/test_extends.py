"""How `extends` merges a stack with its parent."""

from pathlib import Path

import pytest

from stackbuild.api import BadInput, lock_stack
from stackbuild.check.checked import check_stack
from tests.support.commands import codes


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_mappings_merge_and_packages_files_and_commands_add_up():
    parent = """
        extends: mindspore-2.0-ascend
        description: the parent
        env: {A: "1", B: "1"}
        packages: {pip: [tqdm==4.1, w/a-1-py3-none-any.whl], apt: git}
        files: [{from: a.py, to: /a.py}]
        run: first
        ascend: {installers: {toolkit: cann/t.run, kernels: {from: "https://h.invalid/k.run"}}}
    """
    child = """
        extends: ../team/parent.yaml
        platforms: [arm64]
        env: {B: "2"}
        packages: {pip: [TQDM==4.2], apt: [vim]}
        run: [second]
        ascend: {driver: 23.0.RC1}
    """
    write({"team/parent.yaml": parent, "mine/child.yaml": child})
    write({"team/a.py": "", "team/w/a-1-py3-none-any.whl": ""})
    stack = check_stack("mine/child.yaml").file.stack
    assert (stack.name, stack.description, stack.platforms) == ("child", "", ("linux/arm64",))
    assert (stack.env, stack.run) == ({"A": "1", "B": "2"}, ("first", "second"))
    assert stack.packages.pip == ("../team/w/a-1-py3-none-any.whl", "TQDM==4.2")
    assert (stack.packages.apt, stack.files[0].source) == (("git", "vim"), "../team/a.py")
    assert (stack.ascend.cann, stack.ascend.driver) == ("6.3.RC1", "23.0.rc1")
    assert stack.ascend.installers.toolkit.source == "../team/cann/t.run"
    assert stack.ascend.installers.kernels.source == "https://h.invalid/k.run"
    assert stack.security_updates


def test_an_error_names_the_file_that_it_is_in():
    write(
        {
            "parent.yaml": "extends: paddle-2.6-cpu\npackages:\n  pip:\n    - a\n    - b=1",
            "child.yaml": "extends: parent\npackages:\n  pip:\n    - c=1\n    - a==2",
        }
    )
    with pytest.raises(BadInput) as failure:
        check_stack("child.yaml")
    assert [finding.where for finding in failure.value.findings] == [
        "child.yaml:4",
        "parent.yaml:5",
    ]


def test_a_stack_may_take_its_parents_name_and_drop_its_accelerator():
    write({"stacks/mindspore-2.0-ascend.yaml": "extends: mindspore-2.0-ascend\nascend: false"})
    assert check_stack("mindspore-2.0-ascend").file.stack.device == "cpu"


@pytest.mark.parametrize(
    ("parent", "code"),
    [
        ("b.yaml", "invalid-value"),
        ("mindspore-2.0-acsend", "unknown-stack"),
        ("[mindspore-2.0-cpu, x]", "unknown-stack"),
        ("[[x]]", "invalid-value"),
    ],
)
def test_invalid_parents(parent, code):
    write({"a.yaml": f"extends: {parent}", "b.yaml": "extends: a.yaml"})
    with pytest.raises(BadInput) as failure:
        check_stack("a.yaml")
    assert code in codes(failure)


def test_a_child_that_changes_no_pin_locks_with_no_network(mirror):
    write({"child.yaml": "extends: mindspore-2.0-ascend\nenv: {A: b}"})
    assert lock_stack("child.yaml").lock == lock_stack("mindspore-2.0-ascend", check=True).lock
    assert Path("child.lock").exists() and not mirror.server.requests
