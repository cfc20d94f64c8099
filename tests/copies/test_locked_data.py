"""Files from URLs and models from Hugging Face: their lock, their download, and their place."""

import hashlib
import json
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from stackbuild.api import BadInput, Fault, Unavailable, check_stacks, diff_locks, lock_stack
from stackbuild.copies.placement import copied_entries
from stackbuild.fetch.downloads import Downloads
from stackbuild.oci.rootfs import Unpacker
from stackbuild.oci.tree import Tree
from stackbuild.plan.planner import make_plan
from stackbuild.plan.steps import FilesStep, PackagesStep
from stackbuild.platforms import AMD64
from tests.support.commands import codes, run, write_stack
from tests.support.hub import publish
from tests.support.plans import plan_of, stack_with_shipped_lock
from tests.support.server import Server

MODEL = {
    ".gitattributes": b"",
    "config.json": b"{}",
    "model.safetensors": b"weights",
    "sub dir/vocab.txt": b"<unk>",
}


@pytest.fixture(autouse=True)
def own_cache_and_no_token(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKBUILD_CACHE", str(tmp_path / "locking"))
    monkeypatch.setenv("HF_TOKEN", "made-up")


@pytest.fixture
def hub(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
    return server


def unpacked(workspace, plan):
    """Download the plan's data into an empty cache, and unpack it under ./root."""
    downloads = Downloads(workspace, plan.directory, "")
    for step in plan.steps_of(FilesStep):
        Unpacker(Path("root")).apply(copied_entries(step.copies, Tree(), (0, 0), downloads.get))
    return Path("root").absolute()


def relocked(stack="stack.yaml", **options):
    return lock_stack(stack, **options).lock.platforms["linux/amd64"]


def test_a_url_is_locked_by_its_hash_until_it_is_updated(server, workspace):
    url = server.put("d/label map.xml", b"<labels/>").replace(" ", "%20") + "?download=true"
    plan = plan_of(files=[{"from": url, "to": "/data/"}])
    assert plan.lock.data[0].sha256 == hashlib.sha256(b"<labels/>").hexdigest()
    assert json.loads(Path("stack.lock").read_text())["format"] == 4
    server.put("d/label map.xml", b"<other/>")
    assert relocked() == plan.lock
    with pytest.raises(Fault) as failure:
        unpacked(workspace, plan)
    assert codes(failure) == ["hash-mismatch"]
    name = failure.value.findings[0].fix.split("--update ")[1].rstrip("`")
    updated = make_plan(lock_stack("stack.yaml", update=[name]), AMD64)
    assert (unpacked(workspace, updated) / "data/label map.xml").read_bytes() == b"<other/>"
    assert updated.lock.wheels == plan.lock.wheels


def test_a_stated_hash_is_checked_and_lets_a_local_file_stand_in(server):
    entry = {"from": server.put("w.pt", b"one"), "to": "/w", "sha256": "0" * 64}
    with pytest.raises(Fault) as failure:
        plan_of(files=[entry])
    assert codes(failure) == ["hash-mismatch"]
    entry = {**entry, "from": f"{server.url}/gone/w.pt", "sha256": hashlib.sha256(b"x").hexdigest()}
    with pytest.raises(Unavailable) as failure:
        plan_of(files=[entry])
    directory = Path(failure.value.findings[0].fix.rpartition(" in ")[2])
    directory.mkdir(parents=True)
    (directory / "w.pt").write_bytes(b"x")
    assert plan_of(files=[entry]).lock.data[0].size == 1


def test_a_sign_in_page_is_not_locked_as_the_file(server):
    server.faults["w.pt"].append(server.put("login/index.html", b"<html>Sign in"))
    with pytest.raises(Unavailable, match="web page"):
        plan_of(files=[{"from": server.put("w.pt", b""), "to": "/w"}])


@pytest.mark.parametrize(
    "keys",
    [
        {"files": [{"from": "https://me:hunter2@a.example/w", "to": "/w"}]},
        {"files": [{"from": "https://a.example/w?X-Amz-Signature=hunter2", "to": "/w"}]},
        {"files": [{"from": "s3://bucket/w", "to": "/w"}]},
        {"files": [{"from": "https://a.example/..", "to": "/w/"}]},
        {"files": [{"from": "https://a.example/w", "to": "/w", "exclude": ["a"]}]},
        {"files": [{"from": ".", "to": "/w", "sha256": "0" * 64}]},
        {"models": ["./local/model"]},
        {"models": ["a--b/c"]},
        {"models": ["a/b@../c"]},
    ],
)
def test_bad_entries_are_refused(keys):
    with pytest.raises(BadInput) as failure:
        check_stacks(write_stack(**keys))
    assert codes(failure) == ["invalid-value"] and "hunter2" not in str(failure.value)


def load_offline(plan, root, statement):
    """Run huggingface_hub with the image's settings, and return what it prints."""
    env = {name: text for name, text in plan.settings.env.items() if name.startswith("HF_")}
    env["HF_HUB_CACHE"] = f"{root}{env['HF_HUB_CACHE']}"
    return run(sys.executable, "-c", f"from huggingface_hub import *; {statement}", env=env).stdout


def test_a_model_loads_by_name_with_no_hub(hub, workspace):
    commit = publish(hub, "team/tiny", MODEL, revision="v1.0")
    plan = plan_of(models=[{"repo": "team/tiny", "revision": "v1.0", "to": "/models/tiny"}])
    assert not hub.headers_for(f"team/tiny/resolve/{commit}/model.safetensors")
    assert hub.url not in Path("stack.lock").read_text()
    root = unpacked(workspace, plan)
    asked = len(hub.requests)
    statement = (
        "[print(open(hf_hub_download('team/tiny', 'model.safetensors', revision=r)).read())"
        f" for r in (None, 'v1.0', '{commit}')]; print(snapshot_download('team/tiny'))"
    )
    *contents, snapshot = load_offline(plan, root, statement).splitlines()
    assert contents == ["weights"] * 3 and len(hub.requests) == asked
    assert Path(snapshot, "sub dir/vocab.txt").read_bytes() == b"<unk>"
    assert f"{root}{(root / 'models/tiny').readlink()}" == snapshot
    assert not any("Authorization" in headers for _, headers in hub.requests)


@pytest.mark.integration
def test_a_model_from_the_real_hub(workspace, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    # The library reads this when it is imported, which must be before a test names a mock.
    assert "127.0.0.1" not in constants.ENDPOINT
    plan = plan_of(models=[{"repo": "distilbert/distilgpt2", "include": ["config.json"]}])
    statement = "print(open(hf_hub_download('distilbert/distilgpt2', 'config.json')).read())"
    assert json.loads(load_offline(plan, unpacked(workspace, plan), statement))["n_layer"] == 6


def test_a_model_keeps_its_commit_until_it_is_updated(hub):
    first = publish(hub, "team/tiny", MODEL)
    plan = plan_of(models="team/tiny")
    Path("old.lock").write_bytes(Path("stack.lock").read_bytes())
    second = publish(hub, "team/tiny", {**MODEL, "config.json": b"[]"})
    models = [{"repo": "team/tiny", "exclude": ["*.safetensors", "*.h5"]}]
    write_stack(platforms=["amd64", "arm64"], security_updates=False, models=models)
    locked = lock_stack("stack.yaml")
    (model,) = locked.lock.platforms["linux/amd64"].models
    assert (model.commit, len(model.files)) == (first, 3) and "unused-exclude" in codes(locked)
    assert relocked(update=["team/tiny"]).models[0].commit == second
    (change,) = diff_locks("old.lock", "stack.lock").platforms[0].changes
    assert (change.name, change.before, change.after) == ("team/tiny", first[:12], second[:12])
    packages = [step.identity() for step in plan.steps_of(PackagesStep)]
    assert packages == [step.identity() for step in plan_of().steps_of(PackagesStep)]


def test_the_token_goes_only_to_the_hub_and_only_when_it_asks(hub, workspace, tmp_path):
    commit = publish(hub, "team/gated", {"model.bin": b"weights"})
    path = f"team/gated/resolve/{commit}/model.bin"
    plan = plan_of(models=["team/gated"])
    with Server(tmp_path / "cdn") as cdn:
        hub.faults[path] += [401, cdn.put("blob", b"weights")]
        unpacked(workspace, plan)
    assert [one["Authorization"] for one in hub.headers_for(path)] == [None, "Bearer made-up"]
    assert [one["Authorization"] for one in cdn.headers_for("blob")] == [None]
    assert "made-up" not in "".join(plan.last_layer.files.values())


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        (None, "HF_TOKEN"),
        (b"<html>Sign in", "HF_ENDPOINT to a mirror"),
        (
            json.dumps({"sha": "0" * 40, "siblings": [{"rfilename": "../x"}]}).encode(),
            "not a valid",
        ),
    ],
)
def test_a_hub_that_does_not_give_the_model(hub, listing, expected):
    if listing:
        hub.put("api/models/team/tiny/revision/main", listing)
    with pytest.raises(Unavailable, match=expected):
        plan_of(models=["team/tiny"])


def test_weights_in_several_formats_are_pointed_out(hub):
    publish(hub, "team/tiny", {"a.bin": bytes(1 << 20), "a.safetensors": bytes(1 << 20)})
    assert "several-formats" in codes(lock_stack(stack_with_shipped_lock(models=["team/tiny"])))
