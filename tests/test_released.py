"""What an earlier release wrote opens whole. The files under released/ are never edited."""

from pathlib import Path

import pytest

from stackbuild.api import lock_stack, render_stack

STACKS = sorted(Path(__file__).with_name("released").glob("*/*.yaml"))


@pytest.mark.parametrize("path", STACKS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_stack_and_its_lock_are_current(path):
    lock = path.with_suffix(".lock").read_bytes()
    assert lock_stack(path, check=True).lock.as_bytes() == lock
    rendered = render_stack(path, Path("out"), dockerfile_only=True, locked=True, offline=True)
    assert "FROM base" in rendered.dockerfile.read_text()
