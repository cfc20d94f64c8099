"""The order of Debian's servers, for indexes and .deb files, and what an unreachable one costs."""

import shutil
from pathlib import Path

import pytest

from stackbuild import resources
from stackbuild.api import Unavailable, load_settings
from stackbuild.facts.tables import load_facts
from stackbuild.fetch.downloads import Downloads
from stackbuild.lockfile.model import parse_lock
from stackbuild.net import client_config, fallbacks, http
from stackbuild.platforms import AMD64
from stackbuild.resolve.debian.resolver import DebianResolver
from stackbuild.stack.mirror_presets import PRESETS, Preset
from stackbuild.workspace import open_workspace
from tests.support.archives import sha256
from tests.support.commands import codes
from tests.support.server import Server
from tests.support.slow_server import SlowServer

ARCHIVES = ("debian", "debian-security")


@pytest.fixture(autouse=True)
def host_without_debian(tmp_path, monkeypatch):
    monkeypatch.setattr(client_config, "APT_DIRECTORY", tmp_path)


def workspace_with(**changes):
    return open_workspace(load_settings().model_copy(update=changes))


def resolve(base="debian:12", names=(), previous=None, **changes):
    base = load_facts().base(base)
    with workspace_with(**changes) as workspace:
        return DebianResolver(workspace, base.name, AMD64, "").solve(
            base,
            [*base.packages, *names],
            security_updates=True,
            previous=previous,
            pins=previous.packages if previous else (),
        )[0]


def download(lock, **changes):
    with workspace_with(**changes) as workspace:
        paths = Downloads(workspace, Path(), lock.snapshot).get_all(lock.packages)
    assert [sha256(path.read_bytes()) for path in paths] == [deb.sha256 for deb in lock.packages]


def move(server, site):
    """Move both of the mock mirror's archives to the directory `site`."""
    (server.root / site).mkdir()
    for name in ARCHIVES:
        (server.root / name).rename(server.root / site / name)


def sites_asked(server, ending):
    return [path.partition("/")[0] for path, _ in server.requests if path.endswith(ending)]


def test_the_servers_are_asked_in_order(mirror):
    lock, server = resolve(), mirror.server
    shutil.rmtree(server.root / "debian")
    server.requests.clear()
    with pytest.raises(Unavailable):
        download(lock)
    assert sites_asked(server, "/apt_1_all.deb") == ["debian", "official", "archive", "snapshot"]


def test_no_fallback_is_contacted_while_the_own_mirror_has_everything(mirror):
    download(resolve())
    assert {path.partition("/")[0] for path, _ in mirror.server.requests} == set(ARCHIVES)


@pytest.mark.parametrize(
    ("site", "own"), [("official", {}), ("archive", {}), ("archive", {"mirror": "tuna"})]
)
def test_a_lock_and_its_files_are_the_same_from_each_server(mirror, monkeypatch, site, own):
    server = mirror.server
    monkeypatch.setitem(PRESETS, "tuna", Preset("", "", f"{server.url}/debian"))
    mirror.add_deb("libc6", "2", suite="bookworm-security")
    lock = resolve()
    assert {deb.source for deb in lock.packages} == set(ARCHIVES)
    move(server, site)
    server.requests.clear()
    changes = {"debian_mirror": None, "cache": Path("empty").absolute(), **own}
    assert resolve(**changes) == lock
    download(lock, **changes)
    asked = set(sites_asked(server, (".deb", "InRelease")))
    assert asked == {"official", site, *(ARCHIVES if own else ())}


def test_a_shipped_debian_11_lock_finds_its_files_in_the_archive(mirror):
    lock = parse_lock((resources.STACKS / "mindspore-2.0-ascend.lock").read_bytes(), "")
    assert lock.inputs["base"] == "debian:11"
    debian = next(iter(lock.platforms.values())).debian
    # The real paths, with small contents.
    debs = []
    for deb in (*debian.packages[:10], *debian.tools):
        content = deb.file.encode()
        mirror.server.put(f"archive/debian/{deb.file}", content)
        debs.append(deb.model_copy(update={"sha256": sha256(content), "size": len(content)}))
    download(debian.model_copy(update={"packages": debs}))
    assert "snapshot" not in sites_asked(mirror.server, "")


def test_a_lock_of_the_stable_release_outlives_a_point_release(mirror):
    mirror.add_release("trixie")
    server, lock = mirror.server, resolve("debian:13")
    shutil.copytree(
        server.root / "debian", server.root / "snapshot/archive/debian/20260712T000000Z"
    )
    (server.root / "debian/pool/libc6_1_all.deb").unlink()
    mirror.add_deb("libc6", "2", suite="trixie", Essential="yes")
    mirror.add_deb("git", "1", suite="trixie", Depends="libc6")
    download(lock)
    assert sites_asked(server, "/libc6_1_all.deb")[-1] == "snapshot"
    assert {*lock.packages} < {*resolve("debian:13", ["git"], lock).packages}
    assert {deb.name: deb.version for deb in resolve("debian:13").packages}["libc6"] == "2"


def test_an_index_comes_from_the_latest_snapshot_that_has_it(mirror):
    server, lock = mirror.server, resolve("debian:11")
    old = server.root / "snapshot/archive/debian/20250810T000000Z"
    old.parent.mkdir(parents=True)
    (server.root / "debian").rename(old)
    assert resolve("debian:11") == lock
    latest, frozen = [p for p, _ in server.requests if "snapshot" in p and "InRelease" in p]
    assert latest > frozen


def test_a_failing_fallback_is_asked_once_and_not_for_each_file(mirror, tmp_path):
    lock = resolve()
    shutil.rmtree(mirror.server.root / "debian")
    # A proxy in a closed network answers like this.
    with Server(tmp_path / "closed") as closed, pytest.raises(Unavailable) as failure:
        closed.faults[""] = [503] * 99
        keys = ("debian_official", "debian_archive", "debian_snapshot")
        download(lock, **dict.fromkeys(keys, closed.url))
    assert len(closed.requests) == 1 + len(http.RETRY_DELAYS)
    assert codes(failure) == ["download-failed"] * len(lock.packages)
    assert failure.value.findings[0].detail.count("HTTP 503") == 1


def test_a_silent_fallback_does_not_hold_up_the_next(mirror, monkeypatch):
    monkeypatch.setattr(fallbacks, "PATIENCE_SECONDS", 0.2)
    lock = resolve()
    move(mirror.server, "archive")
    with SlowServer("silence") as silent:
        download(lock, debian_official=f"{silent.url}/debian")
    assert not any(b".deb" in request for request in silent.held)


def test_a_slow_fallback_is_still_used(mirror, monkeypatch):
    monkeypatch.setattr(fallbacks, "PATIENCE_SECONDS", 0)
    lock = resolve()
    move(mirror.server, "official")
    download(lock)
