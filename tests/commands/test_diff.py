import json
import shutil
from pathlib import Path

from stackbuild import resources
from stackbuild.api import diff_locks, lock_stack
from stackbuild.commands import diff
from stackbuild.oci.image import assemble
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import AMD64
from tests.support.commands import codes, report, stackbuild, write_stack
from tests.support.small_images import layer_of, write_archive

SHIPPED = "torch-2.7-cuda12.6"


def with_other_nccl():
    lock = json.loads((resources.STACKS / f"{SHIPPED}.lock").read_text())
    part = lock["platforms"]["linux/amd64"]
    (nccl,) = (wheel for wheel in part["wheels"] if "nccl" in wheel["name"])
    nccl |= {"version": "2.27.3", "sha256": "0" * 64}
    part["cuda"]["overrides"][0]["version"] = lock["inputs"]["cuda"]["nccl"] = "2.27.3"
    Path("other.lock").write_text(json.dumps(lock))
    return nccl["size"]


def test_another_nccl_pulls_only_its_layer_and_the_metadata():
    size = with_other_nccl()
    for first in (SHIPPED, resources.STACKS / f"{SHIPPED}.lock"):
        result = report("diff", first, "other.lock")
        (part,) = result["platforms"]
        change = {"group": "pip", "name": "nvidia-nccl-cu12", "before": "2.26.5", "after": "2.27.3"}
        assert part["changes"] == [change] and [one["key"] for one in result["inputs"]] == ["cuda"]
        assert [layer["title"].split()[0] for layer in part["layers"]] == [change["name"], "stack,"]
        assert size < part["pull_bytes"] < size + 2**20 < part["total_bytes"] and not part["exact"]


def test_nothing_changed():
    assert "no package differs\n  to pull: 0 B of" in stackbuild("diff", SHIPPED, SHIPPED).stdout


def test_a_stack_against_a_copy_of_its_own_lock(mirror):
    lock_stack(stack := write_stack(env={"A": "b"}))
    shutil.copy("stack.lock", "copy.lock")
    assert {part["pull_bytes"] for part in report("diff", "copy.lock", stack)["platforms"]} == {0}
    shipped = resources.STACKS / f"{SHIPPED}.lock"
    assert report("diff", shipped, SHIPPED)["platforms"][0]["pull_bytes"] == 0


def test_an_image_against_a_stack_is_compared_by_its_own_layers(mirror, workspace, monkeypatch):
    plan = make_plan(lock_stack(write_stack(platforms=["amd64"])), AMD64)
    first, *_, last = plan.steps
    built = {step: layer_of(workspace, {"title": step.title}) for step in plan.steps}
    built[last] = layer_of(workspace, last.files)
    # An earlier release made other layers from the same lock.
    earlier = {
        first: layer_of(workspace, {"old": ""}),
        last: layer_of(workspace, {**last.files, "old": ""}),
    }
    for name, layers, build_id in (("old", built | earlier, "0"), ("new", built, plan.build_id)):
        settings, titles = {"Labels": {"stackbuild.build-id": build_id}}, [s.title for s in layers]
        image = assemble(
            "amd64", [*layers.values()], settings=settings, titles=titles, created="2024"
        )
        write_archive(workspace, f"{name}.tar", [image])

    def pulled(*sides):
        (part,) = diff_locks(*sides).platforms
        return [layer.title for layer in part.pulled], part.pull_bytes, part.is_exact

    for sides in (("old.tar", "stack.yaml"), ("stack.yaml", "old.tar")):
        assert pulled(*sides)[::2] == ([last.title], False)
    assert pulled("new.tar", "stack.yaml") == ([], 0, True)
    monkeypatch.setattr(
        diff, "cached_layers", lambda _, again: dict(zip(again.steps, built.values(), strict=True))
    )
    assert pulled("old.tar", "new.tar")[::2] == ([first.title, last.title], True)
    assert pulled("old.tar", "stack.yaml") == pulled("old.tar", "new.tar")
    assert pulled("stack.yaml", "old.tar") == pulled("new.tar", "old.tar")


def test_an_empty_pipe_is_not_reported_as_a_damaged_lock():
    result = stackbuild("diff", "/dev/stdin", SHIPPED, stdin=None, input="", status=2)
    assert "the lock is empty" in result.stderr


def test_a_lock_from_a_pipe():
    with_other_nccl()
    text = Path("other.lock").read_text()
    output = stackbuild("diff", "/dev/stdin", SHIPPED, stdin=None, input=text).stdout
    assert "nvidia-nccl-cu12  2.27.3 -> 2.26.5" in output


def test_other_platforms_and_devices():
    parts = report(
        "diff", "mindspore-2.0-cuda11.6", resources.STACKS / "mindspore-2.0-ascend.lock"
    )["platforms"]
    assert [part["pull_bytes"] == part["total_bytes"] for part in parts][1:] == [True]
    assert {"group": "conda", "name": "cudnn", "before": "8.9.7.29", "after": None} in parts[0][
        "changes"
    ]


def test_bad_input():
    Path("bad.lock").write_text("{}")
    assert codes(report("diff", "bad.lock", SHIPPED, status=2)) == ["bad-lock"]
    assert codes(report("diff", "gone.lock", SHIPPED, status=2)) == ["unreadable"]
    assert codes(report("diff", SHIPPED, SHIPPED, "--platform", "arm64", status=2)) == [
        "unknown-platform"
    ]
