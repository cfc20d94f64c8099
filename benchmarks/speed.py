"""Times stackbuild and other builders, from locked packages to an image in a loopback registry.

Usage, as root: python -m benchmarks.speed [STACK...] [--runs N] [--peer-runs N] [--no-bytecode]
docs/performance.md has the method. The torch stack needs about 40 GB in the temporary directory.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from uv import find_uv_bin

from benchmarks.measuring import MIB, STACKBUILD, measure
from benchmarks.peers import PEERS
from stackbuild.api import Settings, lock_stack
from stackbuild.audit.layer_index import index_of_layer
from stackbuild.audit.targets import layers_in_cache
from stackbuild.engines.native.builder import NativeBuild
from stackbuild.fetch.downloads import Downloads
from stackbuild.fileio import remove_tree
from stackbuild.images.layers import store_layer
from stackbuild.lookup.image_ref import parse_image_ref
from stackbuild.lookup.images import find_image
from stackbuild.oci.entries import file_entry
from stackbuild.oci.image import assemble
from stackbuild.plan.planner import make_plan
from stackbuild.plan.steps import BaseStep, PackagesStep
from stackbuild.platforms import host_platform
from stackbuild.workspace import open_workspace
from tests.support.registry import running_registry
from tests.support.small_images import write_archive

ADDED = {"first": [], "added": ["tqdm"], "second": ["pandas", "tqdm", "pyyaml"]}
LIBRARIES = "import click, packaging.requirements, pydantic, yaml; pydantic.create_model('A')()"
IMPORT = "import time; start = time.time(); import {}; print(time.time() - start)"


class Bench:
    """The cache, the registry and the plans for measuring one stack."""

    def __init__(self, stack, directory, registry, options):
        self.directory, self.registry, self.options = directory, registry, options
        self.cache = directory / "cache"
        self.env = {"STACKBUILD_CACHE": self.cache}
        self.repository = f"{registry.host}/bench/image"
        self.plans = {name: self._plan(stack, name) for name in ADDED}
        self._prepare()
        self.ready = set(self.cache.rglob("*"))

    def _plan(self, stack, name):
        path = self.directory / f"{name}.yaml"
        keys = {"extends": stack, "name": "image", "platforms": [str(host_platform())]}
        keys |= {"bytecode": self.options.bytecode, "packages": {"pip": ADDED[name]}}
        path.write_text(json.dumps(keys))
        return make_plan(lock_stack(path), host_platform())

    def _prepare(self):
        """Give both sides the downloaded packages, and Debian with Python as their base."""
        (self.directory / "wheels").mkdir()
        (self.cache / "blobs").mkdir(parents=True)
        files = {file for plan in self.plans.values() for file in plan.lock.files}
        plan = self.plans["first"]
        with open_workspace() as usual:
            paths = Downloads(usual, Path(), plan.lock.debian.snapshot).get_all(files)
        with open_workspace(Settings(cache=self.cache)) as workspace:
            for file, path in zip(files, paths, strict=True):
                own = workspace.cache.add_blob(Path(shutil.copy(path, self.directory)), file.sha256)
                (self.directory / "wheels" / file.filename).symlink_to(own)
            steps = tuple(step for step in plan.steps if _is_base_step(step))
            base, _ = NativeBuild(workspace, replace(plan, steps=steps)).run()
            for layer in layers_in_cache(workspace, base):
                index_of_layer(workspace, layer)
            uv = file_entry("usr/local/bin/uv", Path(find_uv_bin()).read_bytes(), 0o755)
            layers = [*base.layers, store_layer(workspace, [uv])]
            with_uv = assemble(plan.platform.arch, layers, settings=plan.settings.as_config())
            write_archive(workspace, self.directory / "base.tar", [with_uv])

    def reset(self):
        """Remove everything but the base and the packages from the cache and the registry."""
        for path in set(self.cache.rglob("*")) - self.ready:
            remove_tree(path)
        remove_tree(self.registry.directory / "data/docker")
        push = ("push", self.directory / "base.tar", f"{self.repository}:base", "--untested")
        measure(STACKBUILD, *push, env={"STACKBUILD_CACHE": self.directory / "cache of the base"})
        os.sync()

    def ours(self, name):
        """Build and push one variant of the stack with stackbuild, and measure it."""
        command = ("build", self.directory / f"{name}.yaml", "--locked", "--json")
        return measure(STACKBUILD, *command, "--push", self.repository, "--untested", env=self.env)

    def stored_bytes(self):
        return sum(path.stat().st_size for path in self.registry.directory.rglob("blobs/**/data"))

    def run_ours(self):
        rows = {"first": [], "added": [], "same": [], "same, no push": []}
        for _ in range(self.options.runs):
            self.reset()
            rows["first"].append(self.ours("first"))
            os.sync()
            rows["added"].append(self.ours("added"))
            rows["same"].append(self.ours("added"))
            build = ("build", self.directory / "added.yaml")
            rows["same, no push"].append(measure(STACKBUILD, *build, env=self.env))
        return rows

    def shared_fraction(self):
        """Return the fraction of a second image's bytes that it shares with the first."""
        self.ours("second")
        with open_workspace(Settings(cache=self.cache)) as workspace:
            first, second = (
                find_image(workspace, parse_image_ref(self.directory / f"{name}.yaml"), None)
                for name in ("first", "second")
            )
        return sum(layer.size for layer in set(first.layers) & set(second.layers)) / second.size

    def import_seconds(self):
        """Return the framework's import time with the image's bytecode, and without it."""
        program = (
            "--",
            "python",
            "-B",
            "-c",
            IMPORT.format(self.plans["first"].stack.framework.name),
        )

        def seconds(*options):
            argv = (STACKBUILD, "run", self.directory / "first.yaml", *options, *program)
            return median(float(measure(*argv, env=self.env).output.split()[-1]) for _ in range(3))

        return seconds(), seconds("--env=PYTHONPYCACHEPREFIX=/nowhere")

    def run_peer(self, peer, wheels):
        """Return another builder's median seconds and uploaded bytes for each variant."""
        context, base = self.directory / "context", f"{self.repository}:base"
        rows = {"first": [], "added": []}
        self.reset()
        peer.warm(context, self.plans["added"], base, wheels)
        for _ in range(self.options.peer_runs):
            self.reset()
            for name, row in rows.items():
                before, target = self.stored_bytes(), f"{self.repository}:{name}"
                seconds = peer.build_and_push(context, self.plans[name], base, wheels, target)
                row.append((seconds, self.stored_bytes() - before))
                os.sync()
        return {
            name: [median(column) for column in zip(*row, strict=True)]
            for name, row in rows.items()
        }


def _is_base_step(step):
    is_conda = isinstance(step, PackagesStep) and step.files[0].source == "conda-forge"
    return is_conda or isinstance(step, BaseStep)


def serve(directory, stack):
    """Serve `directory` over HTTP, and return its URL.

    The server is a separate process, so that it does not slow down this one.
    """
    argv = [
        sys.executable,
        "-u",
        "-m",
        "http.server",
        "--bind",
        "127.0.0.1",
        "--directory",
        directory,
        "0",
    ]
    server = stack.enter_context(
        subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    )
    stack.callback(server.kill)
    return f"http://127.0.0.1:{server.stdout.readline().split(' port ')[1].split()[0]}/"


def show(title, figure):
    print(f"  {title:44}{figure}", flush=True)


def compare(name, options):
    print(f"{name}, bytecode {'on' if options.bytecode else 'off'}", flush=True)
    with ExitStack() as stack:
        directory = Path(tempfile.mkdtemp(prefix="bench"))
        stack.callback(remove_tree, directory)
        registry = stack.enter_context(running_registry(directory / "registry", secure=False))
        bench = Bench(name, directory, registry, options)
        runs = bench.run_ours()
        seconds = {key: median(one.seconds for one in row) for key, row in runs.items()}
        sent = {key: runs[key][0].json["push"]["uploaded_bytes"] for key in ("first", "added")}
        show("no cached layers", f"{seconds['first']:.1f} s, {sent['first'] / MIB:.0f} MiB")
        part = sent["added"] / runs["added"][0].json["size"]
        show("one small package added", f"{seconds['added']:.2f} s, {part:.2%} of the bytes")
        show(
            "nothing changed",
            f"{seconds['same, no push']:.2f} s; {seconds['same']:.2f} s with the push",
        )
        show(
            "peak memory",
            f"{max(one.memory for row in runs.values() for one in row) / MIB:.0f} MiB",
        )
        show("a second stack shares", f"{bench.shared_fraction():.1%}")
        if options.bytecode:
            show(
                "import, with bytecode and without",
                "{:.2f} s, {:.2f} s".format(*bench.import_seconds()),
            )
        wheels = serve(directory / "wheels", stack)
        if not options.peer_runs:
            return
        for start in map(PEERS.get, options.peers):
            with start(Path(tempfile.mkdtemp(prefix="peer"))) as peer:
                rows = bench.run_peer(peer, wheels)
            for key, title in (("first", "no cached layers"), ("added", "one small package added")):
                own, size = rows[key]
                show(
                    f"{peer.name}: {title}",
                    f"{own:.1f} s, {size / MIB:.0f} MiB; {own / seconds[key]:.1f} times ours",
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stacks", nargs="*", default=["mindspore-2.0-cpu", "torch-2.7-cuda12.6"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer-runs", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[*PEERS])
    parser.add_argument("--no-bytecode", dest="bytecode", action="store_false")
    options = parser.parse_args()
    # Exit normally on SIGTERM, so that the engines and their gigabytes of data are removed.
    signal.signal(signal.SIGTERM, lambda *details: sys.exit(1))
    print("start-up")
    for words in (["--help"], ["list"], *(["check", name] for name in options.stacks)):
        show(
            " ".join(words),
            f"{median(measure(STACKBUILD, *words).seconds for _ in range(11)):.2f} s",
        )
    floor = median(measure(sys.executable, "-c", LIBRARIES).seconds for _ in range(11))
    show("the libraries of check alone", f"{floor:.2f} s")
    for name in options.stacks:
        compare(name, options)


if __name__ == "__main__":
    main()
