"""`lock --dry-run` says what `lock` would change, and writes nothing."""

import shutil
from pathlib import Path

import pytest

from stackbuild.api import BadInput, Change, Fault, diff_locks, lock_stack, preview_locks
from stackbuild.resolve import locker
from tests.support.commands import codes, report, stackbuild, write_stack


def stack_with(*pip, path="stack.yaml"):
    return write_stack(path, platforms=["amd64"], packages={"pip": list(pip)})


@pytest.fixture
def outdated(mirror):
    """Lock tqdm and rich, release newer versions of both, and return the lock's content."""
    for name in ("tqdm", "rich"):
        mirror.add_wheel(name, "1.0")
    content = lock_stack(stack_with("tqdm", "rich")).path.read_bytes()
    for name in ("tqdm", "rich"):
        mirror.add_wheel(name, "2.0")
    return content


def test_update_lists_what_diff_shows_after_a_real_update(outdated):
    (preview,) = preview_locks("stack.yaml", update=True)
    printed = stackbuild("lock", "stack.yaml", "--update", "tqdm", "--dry-run").stdout
    assert printed.splitlines()[1:] == ["linux/amd64", "  ~  pip  tqdm  1.0 -> 2.0"]
    assert preview.would_change and Path("stack.lock").read_bytes() == outdated
    shutil.copy("stack.lock", "old.lock")
    assert lock_stack("stack.yaml", update=True).lock == preview.lock
    (part,) = diff_locks("old.lock", "stack.yaml").platforms
    assert preview.changes == {"linux/amd64": part.changes} and len(part.changes) == 2


def test_without_update_it_shows_what_an_edit_of_the_stack_changes(outdated):
    assert not preview_locks("stack.yaml")[0].would_change
    result = report("lock", stack_with("tqdm"), "--dry-run")
    assert (result["changed"], result["would_change"]) == (False, True)
    assert [one["key"] for one in result["inputs"]] == ["pip"]
    removed = {"group": "pip", "name": "rich", "before": "1.0", "after": None}
    assert result["changes"] == [{"platform": "linux/amd64", **removed}]
    assert Path("stack.lock").read_bytes() == outdated


def test_no_first_lock_is_written_and_a_failure_claims_none(mirror):
    (preview,) = preview_locks(stack_with())
    assert Change("pip", "mindspore", None, "2.0.0") in preview.changes["linux/amd64"]
    with pytest.raises(Fault) as failure:
        preview_locks(["stack.yaml", stack_with("absent", path="bad.yaml")])
    assert "locked" not in codes(failure) and not list(Path().glob("*.lock"))


def test_a_shipped_lock_can_be_previewed_but_not_updated(outdated, monkeypatch):
    monkeypatch.setattr(locker, "is_installed", lambda path: True)
    assert preview_locks("stack.yaml", update=True)[0].would_change
    with pytest.raises(BadInput, match="shipped stack"):
        lock_stack("stack.yaml", update=True)


def test_it_does_not_say_that_versions_have_changed(outdated):
    stack = stack_with("tqdm>1", "rich")
    assert codes(preview_locks(stack, update=True)[0]) == []
    assert codes(lock_stack(stack, update=True)) == ["pins-moved"]
