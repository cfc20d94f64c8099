"""The native engine: builds a plan's layers in parallel, without a daemon or root."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future

from stackbuild.cache.keys import cache_key
from stackbuild.engines.native.layer_maker import LayerMaker
from stackbuild.fetch.downloads import Downloads
from stackbuild.findings import Finding
from stackbuild.images.layers import recall_layer, remember_layer
from stackbuild.images.lineage import sealed
from stackbuild.oci.compression import COMPRESSOR
from stackbuild.oci.image import Image, assemble
from stackbuild.oci.layer import Layer
from stackbuild.plan.model import Plan
from stackbuild.plan.steps import (
    BaseStep,
    ScriptStep,
    Step,
)
from stackbuild.workspace import Workspace, results_of

# Called for each layer of the image as soon as it is ready, from any thread.
LayerListener = Callable[[Layer, Step], None]


class NativeBuild:
    """One build of a plan.

    `use_cache` allows reusing cached layers, and `remember` records new ones for later builds.
    """

    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        *,
        use_cache: bool = True,
        remember: bool = True,
        on_layer: LayerListener | None = None,
    ) -> None:
        self._on_layer = on_layer
        self._workspace = workspace
        self._plan = plan
        self._steps = _all_steps(plan.steps)
        self._use_cache = use_cache
        self._remember = remember
        self._downloads = Downloads(
            workspace, plan.directory, plan.lock.debian.snapshot, indexes=plan.stack.indexes
        )
        self._maker = LayerMaker(workspace, plan.interpreter, self._downloads, use_cache=use_cache)
        self._layers: dict[Step, Future[Layer]] = {}

    def run(self) -> tuple[Image, list[Finding]]:
        """Build the image, and return it with the findings that its scripts reported."""
        plan = self._plan
        cached = cached_layers(self._workspace, plan) if self._use_cache else {}
        missing = [step for step in self._steps if step not in cached]
        if any(isinstance(step, BaseStep | ScriptStep) for step in missing):
            # If scripts cannot run on this host, fail before downloading gigabytes.
            self._maker.runtime()
        needed = [file for step in missing for file in step.downloads()]
        # A vendor's server is the most likely to be unreachable, so fetch its files first.
        is_offline = self._workspace.http.offline
        self._downloads.get_all(f for f in needed if is_offline or f.is_from_vendor)
        self._downloads.start(needed)

        pool = self._workspace.pool(len(self._steps))
        for step in sorted(self._steps, key=_start_order):
            self._layers[step] = pool.submit(self._build_and_notify, step, cached.get(step))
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
        return sealed(image), [Finding(**item) for report in reports for item in report or ()]

    def _build_and_notify(self, step: Step, cached: Layer | None) -> Layer:
        layer = cached or self._layer(step)
        if self._on_layer and step in self._plan.steps:
            self._on_layer(layer, step)
        return layer

    def _layer(self, step: Step) -> Layer:
        below = [self._layers[lower].result() for lower in step.below]
        key = _key(self._workspace, step, below)
        if self._use_cache and (layer := recall_layer(self._workspace, key)):
            return layer
        layer = self._maker.make(step, below)
        if self._remember:
            remember_layer(self._workspace, key, layer)
        return layer


def cached_layers(workspace: Workspace, plan: Plan) -> dict[Step, Layer]:
    """Return the layer of each step that is already in the cache."""
    cached: dict[Step, Layer] = {}
    for step in _all_steps(plan.steps):
        if all(lower in cached for lower in step.below):
            key = _key(workspace, step, [cached[lower] for lower in step.below])
            if layer := recall_layer(workspace, key):
                cached[step] = layer
    return cached


def _all_steps(steps: Sequence[Step]) -> list[Step]:
    """Return `steps` and all the steps below them, with dependencies first.

    This includes steps whose layers are not part of the image.
    """
    return list(dict.fromkeys(one for step in steps for one in (*_all_steps(step.below), step)))


def _start_order(step: Step) -> int:
    """Return a sort key that starts the largest independent steps first.

    Otherwise the largest would run alone on one core at the end. Dependent steps keep their order.
    """
    return 1 if step.below else -sum(file.size or 0 for file in step.downloads())


def _key(workspace: Workspace, step: Step, below: Sequence[Layer]) -> str:
    inputs = [type(step).__name__, step.identity(), [layer.diff_id for layer in below]]
    return cache_key(workspace.cache, LayerMaker, [COMPRESSOR, inputs])
