"""Every network path, against real servers that stall, trickle, or are only slow."""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stackbuild.api import Settings, Unavailable, lock_stack, push_image
from stackbuild.cli import display
from stackbuild.fetch.git import fetch_commit
from stackbuild.fetch.transfer import Transfer
from stackbuild.net.http import FetchFailed
from stackbuild.net.programs import run_paced
from stackbuild.oci.reference import parse_reference
from stackbuild.registry.repository import Repository
from stackbuild.registry.upload import Blob, upload_blob
from stackbuild.settings import load_settings
from stackbuild.stack.git_url import parse_git_url
from stackbuild.workspace import open_workspace
from tests.support.archives import sha256
from tests.support.commands import codes, write_stack
from tests.support.registry import Proxy
from tests.support.slow_server import FAULTS, SlowServer
from tests.support.small_images import write_trainer

# For tests in which some requests must succeed, even on a busy host.
GENEROUS = 3.0


def limited(seconds):
    return open_workspace(Settings(cache="cache", network_timeout=seconds))


def at_once(function, items):
    """Run the cases side by side, since they only wait."""
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def send(workspace, host, name, blob):
    repository = Repository(workspace, parse_reference(f"{host}/{name}"), to_push=True)
    return upload_blob(repository, blob).fate


def test_a_download_ends_and_no_other_file_waits_for_that_server():
    def download(fault):
        with SlowServer(fault) as server, limited(0.5) as workspace:
            with pytest.raises(FetchFailed, match="stalled"), open(fault, "a+b") as part:
                Transfer(part, "0" * 64, None, int).pull(workspace.http, f"{server.url}/a", {})
            with pytest.raises(FetchFailed, match="stalled"):
                workspace.http.read(f"{server.url}/b")
            assert not [request for request in server.held if b"/b " in request]

    at_once(download, FAULTS)


def test_a_proxy_that_trickles_its_answer_to_a_tunnel(monkeypatch):
    with SlowServer("trickled headers") as proxy, limited(0.3) as workspace:
        monkeypatch.setenv("https_proxy", proxy.url)
        with pytest.raises(FetchFailed, match=r"stalled|no answer"):
            workspace.http.read("https://index.invalid/a")


def test_every_request_to_a_registry_ends(registry, name, publishing):
    def attempt(case):
        fault, request = case
        # A large blob fills the kernel's buffers, so that the upload stops in the middle.
        blob = Blob.of(bytes(5 << 20) if request == b"PATCH " else repr(case).encode())
        with SlowServer(fault, registry.host, request) as server, limited(GENEROUS) as workspace:
            reference = parse_reference(f"{server.host}/{name}")
            with pytest.raises(Unavailable, match="stalled") as caught:
                send(workspace, server.host, name, blob)
                Repository(workspace, reference).find_manifest("1")
            assert server.held and codes(caught) == ["registry-unreachable"]

    requests = (b"HEAD ", b"POST ", b"PATCH ", b"PUT ")
    cases = [(fault, one) for fault in ("silence", "trickled headers") for one in requests]
    at_once(attempt, [*cases, ("trickled body", b"/manifests/")])


def test_a_log_shows_that_a_push_waits(registry, name, publishing, workspace, monkeypatch, capsys):
    write_trainer(workspace)
    monkeypatch.setattr(display, "SILENT_SECONDS", 0.01)
    monkeypatch.setenv("STACKBUILD_NETWORK_TIMEOUT", "0.5")
    with SlowServer("silence") as server, pytest.raises(Unavailable, match="stalled"):
        target = f"{server.host}/{name}"
        push_image("image.tar", target, untested=True, progress=display.LineProgress())
    assert f"wait for {server.host}: " in capsys.readouterr().err


def test_the_resolvers_end(mirror):
    def lock(key):
        stack = write_stack(f"{key}.yaml", platforms=["amd64"])
        with SlowServer("trickled body", mirror.server.url, only[key]) as server:
            place = {"pip_index": "simple", "conda_channel": "conda-forge"}.get(key, "debian")
            changes = {key: f"{server.url}/{place}", "network_timeout": GENEROUS}
            with pytest.raises(Unavailable, match="stalled") as caught:
                lock_stack(stack, settings=load_settings().model_copy(update=changes))
        assert server.held and codes(caught) == ["index-unreachable"]

    # Only uv reads the page of an indirect dependency.
    only = {"pip_index": b"/pillow/", "conda_channel": b"repodata", "debian_mirror": b"InRelease"}
    at_once(lock, only)


def test_git_ends():
    def fetch(fault):
        with SlowServer(fault) as server, limited(0.5) as workspace:
            with pytest.raises(Unavailable, match="stalled") as caught:
                fetch_commit(workspace, parse_git_url(f"git+{server.url}/tool.git"))
            assert codes(caught) == ["git-failed"]

    at_once(fetch, ["silence", "trickled headers", "trickled body"])


def test_slow_servers_keep_working(server, registry, name, publishing):
    # Each case takes longer than the timeout.
    content, link = random.Random(0).randbytes(400 << 10), {"step": 2 << 10, "pause": 0.02}
    server.put("file", content)

    def download(workspace):
        with SlowServer(upstream=server.url, **link) as slow:
            assert workspace.http.read(f"{slow.url}/file") == content

    def program(workspace):
        read = "import sys, urllib.request as u; print(len(u.urlopen(sys.argv[1]).read()))"
        with SlowServer(upstream=server.url, **link) as slow, workspace.pacer.watch("a") as pace:
            command = [sys.executable, "-I", "-c", read, f"{slow.url}/file"]
            assert run_paced(pace, command, Path(), {}).stdout == f"{len(content)}\n"

    def slow_upload(workspace):
        with SlowServer(upstream=registry.host, **link) as slow:
            assert send(workspace, slow.host, name, Blob.of(content)) == "uploaded"
        assert registry.blob(sha256(content)) == content

    def slow_commit(workspace):
        def commit(request):
            time.sleep(GENEROUS + 1 if request.method == "PUT" else 0)

        with Proxy(registry.host, commit) as proxy:
            assert send(workspace, proxy.host, name, Blob.of(content * 100)) == "uploaded"
        assert [request.method for request in proxy.requests].count("PUT") == 1

    def run(case):
        with limited(GENEROUS) as workspace:
            case(workspace)

    at_once(run, [download, program, slow_upload, slow_commit])
