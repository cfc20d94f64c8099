"""Copied files, locked data and models, in real images."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import codes, report, run, stackbuild, write_stack
from tests.support.comparing import build_and_compare
from tests.support.engines import docker_daemon, in_network_of
from tests.support.hub import publish
from tests.support.plans import write_tree
from tests.support.small_stack import copy_framework_wheel, write_stack_like

SITE_PACKAGES = "/opt/python/lib/python3.9/site-packages"


def test_files_and_models_reach_their_places_and_a_dead_link_stops_the_build(small, server):
    publish(server, "team/tiny", {"model.safetensors": os.urandom(2 << 20)})
    write_tree(".", {"added.py": "X = 7", "hub/blobs/1": "weights", "hub/snapshot/a": ""})
    os.symlink("../blobs/1", "hub/snapshot/w")
    os.symlink("/opt/python/bin/python", "hub/snapshot/python")
    snapshot = {"from": "hub/snapshot", "to": "/m"}
    files = [
        {"from": "added.py", "to": SITE_PACKAGES},
        {"from": server.put("labels.txt", b"cat"), "to": "/srv"},
    ]
    keys = {"pip": [copy_framework_wheel(small)], "models": [{"repo": "team/tiny", "to": "/tiny"}]}
    env = {"HF_ENDPOINT": server.url}

    stack = write_stack_like(small, files=[*files, snapshot], **keys)
    result = report("build", stack, env=env, status=1)
    assert [one["detail"] for one in result["findings"] if one["code"] == "dead-link"] == [
        "w -> ../blobs/1"
    ]
    assert codes(report("test", stack, status=2)) == ["not-built"]

    os.unlink("hub/snapshot/python")
    write_stack_like(small, files=[*files, {**snapshot, "follow_links": True}], **keys)
    report("build", stack, env=env)
    script = "python -c 'import added, pip'; cat /m/w /srv/labels.txt; wc -c < /tiny/*.safetensors"
    shown = stackbuild("run", stack, "--", "bash", "-ec", script)
    assert shown.stdout == f"weightscat{2 << 20}\n"


SERVER = """\
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

from transformers import pipeline

generate = pipeline("text-generation", model="distilbert/distilgpt2")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        prompt = unquote(self.path[1:])
        answers = generate(prompt, max_new_tokens=8, do_sample=False) if prompt else []
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answers).encode())


HTTPServer(("", 8000), Handler).serve_forever()
"""
GET = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())"
WAIT = """\
until [ "$(docker inspect --format '{{.State.Health.Status}}' service)" = healthy ]; do
    [ "$(docker inspect --format '{{.State.Running}}' service)" = true ] || exit 1
    sleep 1
done"""


@pytest.mark.heavy
def test_a_language_model_is_served_with_no_hub_and_an_edit_uploads_little(registry, name):
    write_tree("app", {"serve.py": SERVER})
    stack = write_stack(
        "gpt.yaml",
        python="3.11",
        framework={"name": "torch", "version": "2.7.1"},
        packages={"pip": ["transformers"]},
        models=["distilbert/distilgpt2"],
        files=[{"from": "app", "to": "/app"}],
        user="app",
        entrypoint="python /app/serve.py",
        ports=[8000],
        healthcheck={
            "command": ["python", "-c", GET, "http://127.0.0.1:8000"],
            "interval": "2s",
            "start_period": "3m",
        },
        tests=[f"python -c '{GET}' http://127.0.0.1:8000/Hello | grep generated_text"],
    )
    first = report("build", stack, "--test")["images"][0]
    assert report("build", stack, "--no-cache")["images"][0]["digest"] == first["digest"]

    # This daemon's network has no way out.
    with docker_daemon(Path(tempfile.mkdtemp(prefix="docker")), bridge=True) as docker:
        report("build", stack, "--load", env=docker)
        options = ("--name=service", "--read-only", "--user=54321", "-p", "127.0.0.1:8080:8000")
        run("docker", "run", "--detach", *options, "gpt", env=docker)
        run("timeout", "300", "sh", "-c", WAIT, env=docker)
        url = "http://127.0.0.1:8080/The%20capital%20of%20France"
        (answer,) = json.loads(run(*in_network_of(docker), sys.executable, "-c", GET, url).stdout)
    assert answer["generated_text"].startswith("The capital of France")
    assert len(answer["generated_text"].split()) > 6

    report("push", stack, f"{registry.host}/{name}:1")
    write_tree("app", {"serve.py": SERVER.replace("max_new_tokens=8", "max_new_tokens=9")})
    report("build", stack, "--test")
    pushed = report("push", stack, f"{registry.host}/{name}:2")
    assert 0 < pushed["uploaded_bytes"] < 1 << 20


@pytest.mark.heavy
@pytest.mark.parametrize("buildkit", ["0", "1"])
def test_the_dockerfile_places_data_as_the_native_engine_does(
    small, docker, server, monkeypatch, buildkit
):
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    publish(server, "team/tiny", {"a b/model.safetensors": os.urandom(2 << 20), ".hidden": b""})
    write_tree(".", {"added.py": "", "src/code.py": "", "src/deep/large": os.urandom(1 << 20)})
    files = [
        {"from": "added.py", "to": SITE_PACKAGES},
        {"from": "src", "to": "/app"},
        {"from": server.put("tool", b"#!/bin/sh"), "to": "/app", "mode": "755"},
    ]
    models = [{"repo": "team/tiny", "to": "/models/tiny"}]
    pip = [copy_framework_wheel(small)]
    stack = write_stack_like(small, pip=pip, files=files, models=models, user="app")
    build_and_compare(stack, docker, buildkit)
