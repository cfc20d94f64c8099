"""The rules of `check` for the hosts of a CUDA stack: their cards and their driver."""

from __future__ import annotations

from collections.abc import Iterator

from packaging.version import Version

from stackbuild.accelerators.cuda.config import CudaConfig, toolkit_of
from stackbuild.facts.cuda import CudaBuild, Toolkit
from stackbuild.facts.gpus import Gpu, Route, how_to_name, route_to
from stackbuild.facts.rows import either, example_of, mismatch
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding, error, warning
from stackbuild.platforms import Platform
from stackbuild.versions import fields, is_older

_NO_KERNEL = 'The framework would start, and fail at its first kernel: "no kernel image".'
_LIMITED = "It runs by minor-version compatibility: no PTX is compiled, and newer calls fail."


class HostRules:
    def __init__(self, context: RuleContext, config: CudaConfig, title: str) -> None:
        self._context = context
        self._facts = context.facts
        self._wording = context.wording
        self._config = config
        self._title = title
        self._toolkit = toolkit_of(context.facts, config.version)

    def cards(self, platform: Platform) -> Iterator[Finding]:
        for index, text in enumerate(self._config.pins.gpus):
            where = self._context.where("cuda", "gpus", index)
            if card := self._config.cards.get(index):
                yield from self._card(card, platform, where)
                continue
            fix = how_to_name(self._facts.cards, text)
            yield warning("unknown-gpu", f"the tables do not know the card {text}", fix, where)

    def driver(self, platform: Platform) -> Iterator[Finding]:
        driver, toolkit = self._config.pins.driver, self._toolkit
        if not driver or not self._config.version:
            return
        where = self._context.own_place(("cuda", "driver"), ("cuda", "version"))
        if toolkit is None:
            yield from self._driver_for_unknown_toolkit(driver, self._config.version, where)
        elif is_older(driver, toolkit.floor):
            message = f"CUDA {toolkit.version} needs driver {toolkit.floor} or later, "
            message += f"and {self._wording.hosts_have()} {driver}"
            fix = f"upgrade the driver to {toolkit.driver} or later"
            fix += "".join(f", or {way}" for way in self._other_builds(platform))
            fix += self._forward_compatibility(toolkit.version)
            yield error("driver-mismatch", message, fix, where)
        elif is_older(driver, toolkit.driver):
            message = f"driver {driver} runs CUDA {toolkit.version} with limits"
            fix = f"driver {toolkit.driver} or later has all of its features"
            yield warning("driver-limited", message, fix, where, _LIMITED)

    def _driver_for_unknown_toolkit(self, driver: str, cuda: str, where: str) -> Iterator[Finding]:
        earlier = [fact for fact in self._facts.cuda_toolkits if is_older(fact.version, cuda)]
        floor = max((fact.floor for fact in earlier), key=fields, default="0")
        if is_older(driver, floor):
            message = f"CUDA {cuda} needs at least driver {floor}, "
            message += f"and {self._wording.hosts_have()} {driver}"
            fix = f"upgrade the driver{self._forward_compatibility(cuda)}"
            yield error("driver-mismatch", message, fix, where)
        else:
            message = f"the tables do not know whether CUDA {cuda} works with driver {driver}"
            yield warning("unknown-pair", message, "check the toolkit's release notes", where)

    def _forward_compatibility(self, cuda: str) -> str:
        cards = self._config.cards.values()
        if cards and all(card.is_data_centre is False for card in cards):
            return ""
        package = f"cuda-compat-{cuda.replace('.', '-')}"
        return (
            f"; on data-centre cards, NVIDIA's forward-compatibility package {package} "
            "lets the old driver stay"
        )

    def _card(self, card: Gpu, platform: Platform, where: str) -> Iterator[Finding]:
        build, toolkit = self._config.build, self._toolkit
        code: tuple[str, ...] = getattr(build, platform.arch, ())
        route = self._route(card, build, toolkit, platform)
        if route == "machine code" or not (code or toolkit):
            return
        is_certain = bool(build and code and build.is_code_confirmed)
        message = f"{self._title} has no kernels for the {card}"
        if not code and toolkit:
            # Nothing can be made for a card that is older than the toolkit's compiler allows.
            is_certain = is_older(card.capability, toolkit.targets[0])
            message = f"CUDA {toolkit.version} has no machine code for the {card}"
        is_certain = is_certain and card.confirmed
        fix = ", or ".join(self._other_builds(platform)) or "use a build that supports this GPU"
        fix = self._wording.or_remove(fix, "remove the GPU from cuda.gpus")
        detail = f"It has machine code for {', '.join(code)}. " if code else ""
        if route is None:
            yield mismatch(is_certain, "gpu-mismatch", message, fix, where, detail + _NO_KERNEL)
        elif self._is_limited(toolkit):
            detail += "It has PTX, which the hosts' driver is too old to compile."
            yield mismatch(is_certain, "gpu-mismatch", message, fix, where, detail)
        else:
            message = f"{self._title} reaches the {card} only through PTX"
            detail += "The driver compiles it at the first start, which can take many minutes."
            yield warning("gpu-through-ptx", message, fix, where, detail)

    @staticmethod
    def _route(
        card: Gpu, build: CudaBuild | None, toolkit: Toolkit | None, platform: Platform
    ) -> Route | None:
        """Where a build's own code is not known, that which its toolkit could have made."""
        if build and (code := getattr(build, platform.arch)):
            return route_to(card, code, build.ptx)
        return route_to(card, toolkit.targets, ()) if toolkit else None

    def _is_limited(self, toolkit: Toolkit | None) -> bool:
        driver = self._config.pins.driver
        return bool(driver and toolkit and is_older(driver, toolkit.driver))

    def _suits_the_hosts(self, build: CudaBuild, platform: Platform) -> bool:
        toolkit, driver = toolkit_of(self._facts, build.cuda), self._config.pins.driver
        routes = {self._route(c, build, toolkit, platform) for c in self._config.cards.values()}
        is_too_new = driver and toolkit and is_older(driver, toolkit.floor)
        return routes <= {"machine code"} and not is_too_new

    def _other_builds(self, platform: Platform) -> list[str]:
        """What to change so that driver and cards fit: the CUDA, or else the framework too."""
        name = self._context.stack.framework.name
        builds = self._config.builds
        if own := [build.cuda for build in builds if self._suits_the_hosts(build, platform)]:
            return [self._wording.change({"cuda.version": either(own)})]
        rows = (row for row in self._facts.cuda_builds if row.package == name)
        fitting = [row for row in rows if self._suits_the_hosts(row, platform)]
        if not fitting:
            return []
        own_release = Version(self._context.stack.framework.version)
        fitting.sort(key=lambda row: (Version(example_of(row.versions)), fields(row.cuda)))
        later = [row for row in fitting if Version(example_of(row.versions)) > own_release]
        closest = later[0] if later else fitting[-1]
        return [f"use {name} {example_of(closest.versions)} with CUDA {closest.cuda}"]
