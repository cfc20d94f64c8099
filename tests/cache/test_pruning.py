"""Measuring and pruning the cache."""

import fcntl
import os
import re
import time
from pathlib import Path

import pytest

from stackbuild import api, resources
from stackbuild.cache import inventory, pruning
from stackbuild.cache.directory import holding
from stackbuild.fetch.transfer import partial_file
from stackbuild.images.layers import recall_layer, remember_layer
from stackbuild.images.store import recall_image, remember_image
from stackbuild.oci.image import assemble
from stackbuild.progress import Cancellation
from stackbuild.runtime.roots import kept_root
from stackbuild.workspace import open_workspace
from tests.support.archives import sha256
from tests.support.commands import codes, report, stackbuild
from tests.support.small_images import layer_of

OLD, NEW = sha256(b"old"), sha256(b"new")


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Cache two images, each with a layer and a download, last used 50 and 40 days ago."""
    monkeypatch.setenv("STACKBUILD_CACHE", str(tmp_path / "cache"))
    settings = api.load_settings()
    for key, days in ((OLD, 50), (NEW, 40)):
        earlier = set(settings.cache.rglob("*"))
        with open_workspace(settings) as workspace:
            Path("download").write_text(key * 1000)
            download = workspace.cache.add_blob(Path("download"), sha256(key.encode() * 1000))
            layer = layer_of(workspace, {"a": key})
            remember_layer(workspace, sha256(key.encode()), layer)
            workspace.cache.remember("reports", layer.diff_id, ["a warning"])
            remember_image(workspace, key, assemble("amd64", [layer]), [download.name])
        for path in set(settings.cache.rglob("*")) - earlier:
            os.utime(path, (time.time() - days * 86400,) * 2)
    return settings


def kept(settings, key):
    """Return a set of booleans: whether the image, its download and its layer's records exist."""
    with open_workspace(settings) as workspace:
        layer = recall_layer(workspace, sha256(key.encode()))
        return {
            bool(recall_image(workspace, key)),
            workspace.cache.has_blob(sha256(key.encode() * 1000)),
            bool(layer and workspace.cache.recall("reports", layer.diff_id)),
        }


def test_sizes_by_kind(settings):
    usage = report("cache")
    files = [path for path in settings.cache.rglob("*") if path.is_file()]
    assert usage["size"] == sum(path.stat().st_size for path in files)
    assert usage["kinds"]["downloads"] == 128_000 and usage["kinds"]["layers"] > 0
    assert f"{settings.cache} holds" in stackbuild("cache").stdout


def test_a_plain_prune_keeps_all_that_a_recently_used_image_needs(settings):
    with open_workspace(settings) as workspace:
        recall_image(workspace, OLD)
    assert api.prune_cache().kinds["downloads"] == 64_000
    assert (kept(settings, OLD), kept(settings, NEW)) == ({True}, {False})


@pytest.mark.parametrize("options", [("--older-than", "45"), ("--max-size", "0.08M")])
def test_the_oldest_goes_first(settings, options):
    predicted = report("cache", "prune", *options, "--dry-run")
    assert report("cache", "prune", *options) == {**predicted, "dry_run": False}
    assert predicted["remaining"] == api.cache_usage().size
    assert False in kept(settings, OLD) and kept(settings, NEW) == {True}


@pytest.mark.parametrize(
    "options", [("--max-size", "big"), ("--older-than", "nan"), ("--all", "--max-size", "1G")]
)
def test_bad_options_remove_nothing(settings, options):
    assert codes(report("cache", "prune", *options, status=2)) == ["usage"]
    assert kept(settings, OLD) == {True}


def test_permanent_and_unrelated_files_are_kept(settings):
    others = [
        *(f"evidence/{OLD}/a.json", f"published/{OLD}.json", "locks/a.lock", f"vendor/{OLD}"),
        *("notes.txt", "scratch/thesis/a", "scratch/tmpabcdefgh/a", "images/cat.json", "uv/a"),
        *("logs/train.log", "blobs/sha256/a", "roots/tree/a", "elsewhere/a"),
    ]
    left_behind = ["scratch/stackbuild-deadbeef/a", f"roots/{OLD}/root/a", f"partial/{OLD}"]
    for path in (settings.cache / name for name in (*others, *left_behind)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    (settings.cache / "roots" / NEW).symlink_to("../elsewhere")
    assert '"freed"' in stackbuild("cache", "--json", "prune", "--all").stdout
    files = (path for path in settings.cache.rglob("*") if path.is_file())
    assert {str(path.relative_to(settings.cache)) for path in files} == set(others)
    assert kept(settings, NEW) == {False}
    assert all((settings.cache / name).exists() for name in others)


def test_what_a_running_command_uses_stays(settings):
    with open_workspace(settings) as workspace:
        image = recall_image(workspace, OLD)
        with (
            kept_root(workspace, image.layers) as root,
            partial_file(workspace.cache, "0" * 64, Cancellation()) as part,
            workspace.cache.scratch() as scratch,
        ):
            assert api.prune_cache(everything=True).in_use > 64_000
            assert (root / "a").read_text() == OLD
            assert scratch.exists() and Path(part.name).exists()
        assert recall_image(workspace, OLD) == image and not recall_image(workspace, NEW)
    assert api.prune_cache(everything=True).remaining == api.cache_usage().size == 0


def test_prune_does_not_wait_for_ever(settings, monkeypatch):
    monkeypatch.setattr(pruning, "LOCK_TIMEOUT_SECONDS", 0)
    stopped = holding(settings.cache / "scratch", fcntl.LOCK_SH)
    with stopped, pytest.raises(api.Unavailable, match="cache-busy"):
        api.prune_cache()


def test_a_missing_cache_is_not_made():
    settings = api.Settings(cache=Path("none"))
    assert api.prune_cache(settings=settings).freed == api.cache_usage(settings=settings).size == 0
    assert not Path("none").exists()


def test_every_directory_of_records_is_known_to_prune():
    source = "".join(path.read_text() for path in resources.PACKAGE.rglob("*.py"))
    directories = set(re.findall(r'\.remember\(\s*"([\w-]+)"', source))
    assert directories - set(inventory.RECORD_KINDS) == {"published"}
