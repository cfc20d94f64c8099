"""Kills, pruning beside builds, and a damaged cache. STACKBUILD_TEST_KILLS sets how many kills."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from stackbuild import api
from stackbuild.cache.inventory import items_in
from stackbuild.fetch.downloads import Downloads
from stackbuild.fileio import remove_tree
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import read_lock
from stackbuild.platforms import host_platform
from stackbuild.runtime import bubblewrap
from stackbuild.workspace import open_workspace
from tests.support.archives import make_wheel
from tests.support.commands import report, stackbuild, write_stack
from tests.support.images import validate_archive
from tests.support.mirror import fallback_variables
from tests.support.server import Server

pytestmark = pytest.mark.heavy

KILLS = int(os.environ.get("STACKBUILD_TEST_KILLS", "100"))

# A build that tells when each task starts and ends, so that a kill can be aimed and then placed.
TELLING_BUILD = """
import contextlib, os, sys
from stackbuild import api

class Telling(api.Progress):
    @contextlib.contextmanager
    def task(self, label, total=None):
        os.write(1, f"+{label}\\n".encode())
        yield lambda amount: None
        os.write(1, f"-{label}\\n".encode())

if __name__ == "__main__":
    print("=" + api.build_stacks(sys.argv[1], progress=Telling()).images[0].image.digest)
"""


@dataclass(frozen=True)
class Phase:
    # How its tasks' labels start, and how long after the first a kill may come.
    label: str
    seconds: float
    # What is dropped to bring it about: layers by their titles, and more.
    layer: str = "no layer"
    directories: tuple[str, ...] = ()
    downloads: bool = False
    share: float = 0.2


PHASES = {
    "download": Phase("download", 0.2, "python", downloads=True, share=0.25),
    "bytecode": Phase("compile", 2.5, "mindspore", ("bytecode",), share=0.15),
    "layers": Phase("pack", 1, "python", share=0.25),
    "script": Phase("the stack's commands", 0.5, "the stack's commands", share=0.1),
    "base": Phase("configure", 4, "debian", share=0.03),
    "audit": Phase("read a layer", 0.8, directories=("audits", "layer-facts"), share=0.22),
}


@dataclass(frozen=True)
class Lean:
    """A stack whose files are on a loopback mirror, and a cache that only these tests use."""

    path: Path
    digest: str
    layers: dict[str, str]
    downloads: list[str]
    cache: Path
    env: dict[str, str]

    def check_build(self, *options):
        assert report("build", self.path, *options, env=self.env)["digest"] == self.digest

    def check_archive(self):
        """A digest says nothing of the blobs that it names. This hashes them."""
        self.check_build("-o", "image.tar")
        validate_archive(Path("image.tar"))

    def drop(self, phase):
        blobs = [sha256 for title, sha256 in self.layers.items() if title.startswith(phase.layer)]
        blobs += self.downloads * phase.downloads
        for name in (*phase.directories, *(f"blobs/{sha256}" for sha256 in blobs)):
            remove_tree(self.cache / name)


def serve(server, lock):
    locked = json.loads(bubblewrap.LOCK.read_bytes())
    files = [*lock.files, *map(LockedFile.model_validate, locked[host_platform().arch])]
    files = [file for file in files if file.source != "local"]
    with open_workspace() as workspace:
        paths = Downloads(workspace, Path(), lock.debian.snapshot).get_all(files)
    for file, path in zip(files, paths, strict=True):
        place = f"{file.name}/{file.filename}" if file.source == "pypi" else file.file
        server.put(f"{file.source}/{place}", path.read_bytes())
        if file.source == "pypi":
            link = f'<a href="{file.filename}#sha256={file.sha256}">{file.filename}</a>'
            server.put(f"pypi/{file.name}/index.html", link.encode())
    return {
        "STACKBUILD_PIP_INDEX": f"{server.url}/pypi",
        "STACKBUILD_CONDA_CHANNEL": f"{server.url}/conda-forge",
        "STACKBUILD_DEBIAN_MIRROR": f"{server.url}/debian",
        **fallback_variables(server),
    }


@pytest.fixture(scope="module")
def lean(tmp_path_factory, cache):
    directory = tmp_path_factory.mktemp("faults")
    tag = f"cp39-cp39-manylinux1_{host_platform().machine}"
    name, wheel = make_wheel("mindspore", "2.0.0", {"mindspore/__init__.py": "x = 1"}, tag=tag)
    (directory / name).write_bytes(wheel)
    keys = {"base": "debian:11", "packages": {"pip": [name]}, "run": ["echo a > /a"]}
    path = write_stack(directory / "lean.yaml", **keys)
    image = api.build_stacks(path).images[0].image
    titles = [step["created_by"] for step in image.config["history"]]
    layers = {title: layer.sha256 for title, layer in zip(titles, image.layers, strict=True)}
    lock = read_lock(path.with_suffix(".lock")).platforms[str(host_platform())]
    with Server(directory / "www") as server:
        env = {**serve(server, lock), "STACKBUILD_CACHE": str(directory / "cache")}
        downloads = [file.sha256 for file in lock.conda]
        yield Lean(path, image.digest, layers, downloads, directory / "cache", env)
    remove_tree(directory)


def kill_a_build(lean, phase, seconds, chance):
    """Gives the tasks that were under way, or None if the build finished first."""
    argv = [sys.executable, "-c", TELLING_BUILD, lean.path]
    delay, kill = chance.uniform(0, seconds), chance.choice((os.kill, os.killpg))
    options = {"env": os.environ | lean.env, "text": True, "start_new_session": True}
    lines = []
    with subprocess.Popen(argv, stdout=subprocess.PIPE, **options) as build:
        for line in build.stdout:
            lines.append(line)
            if line.startswith(f"+{phase.label}"):
                time.sleep(delay)
                kill(build.pid, signal.SIGKILL)
                break
        lines += build.stdout
    if build.returncode != -signal.SIGKILL:
        assert lines[-1:] == [f"={lean.digest}\n"]
        assert any(line.startswith(f"+{phase.label}") for line in lines), lines
        return None
    started, ended = (Counter(line[1:] for line in lines if line[0] == sign) for sign in "+-")
    return list(started - ended)


def test_the_right_digest_after_kills(lean):
    chance, hits, kills = random.Random(1), Counter(), 0
    # The first kills meet an empty cache, and each phase ends with a whole build.
    for name, phase in PHASES.items():
        wanted = kills + max(round(KILLS * phase.share), 1)
        seconds = phase.seconds
        for _ in range(3 * (wanted - kills) + 10):
            lean.drop(phase)
            if (tasks := kill_a_build(lean, phase, seconds, chance)) is None:
                # This machine is quicker than the phase's figure.
                seconds *= 0.6
            else:
                kills += 1
                hits.update(
                    n for n, p in PHASES.items() if any(t.startswith(p.label) for t in tasks)
                )
            if kills >= wanted and hits[name]:
                break
        assert kills >= wanted and hits[name], f"too few kills fell into {name}"
        lean.check_build()
        assert not os.listdir(lean.cache / "scratch")
    print(f"{kills} kills, of which so many fell into each phase: {dict(hits)}")
    lean.check_archive()


def test_the_right_digest_from_a_damaged_cache(lean):
    lean.check_build()
    chance, turns = random.Random(2), Counter()
    for item in items_in(lean.cache):
        if item.is_directory:
            continue
        # Each kind of file meets each fate in turn.
        group = item.path.parent.name, item.kind
        turns[group] += 1
        content = bytearray(item.path.read_bytes() or b"0")
        at = chance.randrange(len(content))
        content[at] ^= 1
        fates = (None, content, content[:at], b"")
        if (fate := fates[turns[group] % len(fates)]) is None:
            item.path.unlink()
        else:
            item.path.write_bytes(fate)
    assert {"downloads", "layers", "bytecode", "audits", "records"} <= {kind for _, kind in turns}
    for sha256 in lean.downloads:
        (lean.cache / "partial" / sha256).write_bytes(b"not how it starts")
    lean.check_archive()

    # Now with sound records, which vouch for blobs that have the same size and time as before.
    costly = [s for title, s in lean.layers.items() if title.startswith(("debian", "python"))]
    for item in items_in(lean.cache):
        if item.path.parent.name == "blobs" and item.size and item.key not in costly:
            status = item.path.stat()
            with item.path.open("r+b") as stream:
                stream.write(b"rot"[: item.size])
            os.utime(item.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    remove_tree(lean.cache / "audits")
    lean.check_archive()


def test_four_builds_beside_pruning(lean):
    def build(number):
        # Apart, so that each meets what the others have half made and what prune has left.
        time.sleep(number)
        lean.check_build("-o", f"{number}.tar")

    prunings = []
    with ThreadPoolExecutor(4) as pool:
        builds = [pool.submit(build, number) for number in range(4)]
        while not all(one.done() for one in builds):
            prunings.append(
                api.prune_cache(everything=True, settings=api.Settings(cache=lean.cache))
            )
            time.sleep(0.5)
    for one in builds:
        one.result()
    validate_archive(Path("3.tar"))
    assert any(one.freed for one in prunings) and any(one.in_use for one in prunings)
    stackbuild("cache", "prune", "--all", env=lean.env)
    # The result of each audit is kept as evidence.
    kinds = report("cache", env=lean.env)["kinds"]
    assert [kind for kind, size in kinds.items() if size] == ["evidence"]
