"""The native engine: builds a plan's layers side by side, with no daemon and no root."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from stackbuild.build.bytecode import Compiler
from stackbuild.build.capture import INPUTS, Script, capture
from stackbuild.build.debian_seed import essential_packages, fakeroot_entries, seed_entries
from stackbuild.build.plan import Plan
from stackbuild.build.recipe import cache_key
from stackbuild.build.steps import (
    BaseStep,
    FilesStep,
    PackagesStep,
    ScriptStep,
    Step,
    TextStep,
    mode_of_text,
)
from stackbuild.build.user_files import copied_entries
from stackbuild.fileio import file_chunks
from stackbuild.findings import Finding
from stackbuild.oci.entries import Entry, Kind, file_entry, folder_entry
from stackbuild.oci.image import Image, assemble
from stackbuild.oci.layer import Layer, read_layer
from stackbuild.oci.tree import Tree
from stackbuild.packages.damage import reading
from stackbuild.packages.opening import open_package
from stackbuild.run.choice import choose_runtime
from stackbuild.run.runtime import Runtime
from stackbuild.store.downloads import Downloads
from stackbuild.store.layers import recall_layer, remember_layer, store_layer
from stackbuild.store.locked_file import LockedFile
from stackbuild.store.workspace import Workspace, results_of


class NativeBuild:
    def __init__(
        self, workspace: Workspace, plan: Plan, *, use_cache: bool = True, remember: bool = True
    ) -> None:
        self._workspace = workspace
        self._plan = plan
        # A script may run on a layer that is not in the image.
        self._steps = list(dict.fromkeys(s for step in plan.steps for s in (*step.below, step)))
        self._use_cache = use_cache
        self._remember = remember
        self._downloads = Downloads(workspace, plan.folder, plan.lock.debian.snapshot)
        self._compiler = Compiler(
            workspace, plan, self._downloads, self._runtime, use_cache=use_cache
        )
        self._layers: dict[Step, Future[Layer]] = {}
        self._lock = threading.Lock()
        self._chosen_runtime: Runtime | None = None

    def run(self) -> tuple[Image, list[Finding]]:
        plan = self._plan
        cached = self._cached_layers()
        missing = [step for step in self._steps if step not in cached]
        if any(isinstance(step, BaseStep | ScriptStep) for step in missing):
            # Before gigabytes are downloaded for a build that cannot be done here.
            self._runtime()
        needed = [file for step in missing for file in step.downloads()]
        # A vendor's server is the likeliest to be out of reach, so its files are settled first.
        is_offline = self._workspace.http.offline
        self._downloads.get_all(f for f in needed if is_offline or f.is_from_vendor)
        self._downloads.start(needed)

        pool = self._workspace.pool(len(self._steps))
        for step in self._steps:
            self._layers[step] = pool.submit(self._layer, step, cached.get(step))
        results_of(list(self._layers.values()))
        layers = [self._layers[step].result() for step in plan.steps]
        image = assemble(
            plan.platform.arch,
            layers,
            settings=plan.settings.as_config(),
            titles=[step.title for step in plan.steps],
            created=f"{plan.lock.debian.snapshot}T00:00:00Z",
            format=plan.format,
        )
        reports = (self._workspace.cache.recall("reports", layer.diff_id) for layer in layers)
        return image, [Finding(**item) for report in reports for item in report or ()]

    def _cached_layers(self) -> dict[Step, Layer]:
        cached: dict[Step, Layer] = {}
        for step in self._steps if self._use_cache else ():
            if all(lower in cached for lower in step.below):
                key = _key(step, [cached[lower] for lower in step.below])
                if layer := recall_layer(self._workspace, key):
                    cached[step] = layer
        return cached

    def _runtime(self) -> Runtime:
        with self._lock:
            if self._chosen_runtime is None:
                self._chosen_runtime = choose_runtime(self._workspace, self._plan.platform)
            return self._chosen_runtime

    def _layer(self, step: Step, cached: Layer | None) -> Layer:
        if cached:
            return cached
        below = [self._layers[lower].result() for lower in step.below]
        key = _key(step, below)
        if self._use_cache and (layer := recall_layer(self._workspace, key)):
            return layer
        layer = self._make(step, below)
        if self._remember:
            remember_layer(self._workspace, key, layer)
        return layer

    def _make(self, step: Step, below: Sequence[Layer]) -> Layer:
        if isinstance(step, BaseStep):
            return self._base(step)
        if isinstance(step, PackagesStep):
            return self._packages(step)
        if isinstance(step, ScriptStep):
            return self._script(step, below)
        if isinstance(step, FilesStep):
            return self._files(step, below)
        assert isinstance(step, TextStep)
        files = sorted(step.files.items())
        entries = (file_entry(path, text.encode(), mode_of_text(text)) for path, text in files)
        return store_layer(self._workspace, entries)

    def _base(self, step: BaseStep) -> Layer:
        workspace, platform, debian = self._workspace, self._plan.platform, step.debian
        self._downloads.get_all(step.downloads())
        inputs = itertools.chain(
            fakeroot_entries(debian.tools, INPUTS, self._downloads),
            (self._input(deb, f"{INPUTS}/debs/{deb.stage}") for deb in debian.packages),
        )
        fix = "the log names the package; if it is in packages.apt, try without it"
        script = Script(f"configure {step.title}", step.script, inputs, fix, is_first_layer=True)
        with workspace.cache.scratch() as scratch:
            with workspace.task(f"unpack {step.title}"):
                entries = seed_entries(essential_packages(debian), platform, self._downloads)
                seed = store_layer(workspace, entries, scratch=scratch)
            return capture(workspace, self._runtime(), platform, [seed], script)[0]

    def _script(self, step: ScriptStep, below: Sequence[Layer]) -> Layer:
        inputs = itertools.chain(
            fakeroot_entries(step.tools, INPUTS, self._downloads),
            (file_entry(f"{INPUTS}/{name}", text.encode()) for name, text in step.texts.items()),
            (self._input(file, INPUTS) for file in step.installers),
        )
        script = Script(step.title, step.script, inputs, step.fix, step.places)
        layer, findings = capture(
            self._workspace, self._runtime(), self._plan.platform, below, script
        )
        self._workspace.cache.remember("reports", layer.diff_id, [f.as_json() for f in findings])
        return layer

    def _input(self, file: LockedFile, folder: str) -> Entry:
        path = self._downloads.get(file)
        name = f"{folder}/{file.filename}"
        return Entry(name, Kind.FILE, 0o644, size=path.stat().st_size, content=file_chunks(path))

    def _packages(self, step: PackagesStep) -> Layer:
        started = []
        for file, path in zip(step.files, self._downloads.get_all(step.files), strict=True):
            package = open_package(file, path, step.prefix, step.omitted.get(file.name, ()))
            started.append((file, package, self._compiler.start(file, package)))
        reading_now = [step.title]

        def entries() -> Iterator[Entry]:
            # A layer keeps the first entry of a path, and the last package's must win.
            for file, package, bytecode in reversed(started):
                reading_now[0] = file.filename
                yield from package.entries(bytecode)

        with self._workspace.task(f"pack {step.title}") as advance, reading(lambda: reading_now[0]):
            return store_layer(self._workspace, entries(), step.prefix.folder_entry, advance)

    def _files(self, step: FilesStep, below: Sequence[Layer]) -> Layer:
        tree = Tree()
        for layer in below:
            tree.apply(read_layer(self._workspace.cache.blob_path(layer.sha256)))

        def parent(path: str) -> Entry:
            if tree.is_folder(path):
                return folder_entry(path, tree.nodes[path].mode, tree.nodes[path].owner)
            if step.prefix.holds(path):
                return step.prefix.folder_entry(path)
            return folder_entry(path, owner=step.owner)

        fix = "check that the targets under `files` do not run into each other"
        with self._workspace.task(step.title) as advance, reading("`files`", fix):
            entries = copied_entries(step.copies, tree, step.owner)
            return store_layer(self._workspace, entries, parent, advance)


def _key(step: Step, below: Sequence[Layer]) -> str:
    return cache_key([type(step).__name__, step.identity(), [layer.diff_id for layer in below]])
