import sys
from pathlib import Path

import pytest

from tests.support.commands import run, stackbuild, write_stack


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("stackbuild exp", ["explain"]),
        ("stackbuild build --cand", ["--candidate"]),
        ("stackbuild push mi", ["mine", "mindspore-2.0-cpu"]),
        ("stackbuild test --device a", ["ascend"]),
    ],
)
def test_bash_completes(line, expected):
    write_stack("stacks/mine.yaml")
    Path("script").write_text(stackbuild("completion", "bash").stdout)
    program = f"""
        PATH="$1:$PATH"; . ./script
        COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        _stackbuild_completion stackbuild; echo "${{COMPREPLY[@]}}"
    """
    offered = run("bash", "-c", program, "bash", Path(sys.executable).parent).stdout.split()
    assert set(expected) <= set(offered)
    assert all(word.startswith(line.split()[-1]) for word in offered)
