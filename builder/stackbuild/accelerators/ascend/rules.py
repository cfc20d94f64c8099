"""The rules of `check` for Ascend stacks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.accelerators.ascend.config import (
    TORCH_NPU,
    AscendConfig,
    accepts,
    known_cann,
    torch_npu_builds,
)
from stackbuild.facts.ascend import Cann
from stackbuild.facts.rows import either, mismatch, within
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding, error, nearest, note, warning

# The container runtime reads these environment variables. Huawei says not to set them in an image.
RUNTIME_VARIABLES = (
    "ASCEND_VISIBLE_DEVICES",
    "ASCEND_RUNTIME_OPTIONS",
    "ASCEND_RUNTIME_MOUNTS",
    "ASCEND_VNPU_SPECS",
)

_LATE_FAILURE = (
    "Such a pair can pass run_check() and then fail while it compiles the first training step."
)
_PADDLE = (
    "Its NPU plugin, paddle-custom-npu, is only on Paddle's own index, and Paddle does not say "
    "which CANN each release needs. Use Paddle's own NPU images."
)
_NEEDS_OPS = ">=8.5"
_LOOK_IT_UP = "check Huawei's compatibility tables; you can add the result in a file under `facts`"


def check_ascend(context: RuleContext, config: AscendConfig) -> Iterator[Finding]:
    """Report the pins of an Ascend stack that are not compatible with each other."""
    if context.stack.framework.is_none:
        # The packages may bring a framework. The rules run when locking has chosen it.
        return
    # For `doctor`, the pins have the host's chip and driver.
    context = replace(context, stack=context.stack.model_copy(update={"ascend": config.pins}))
    rules = _Rules(context, config)
    if "ascend" not in context.facts.framework(context.stack.framework.name).devices:
        message = f"{rules.title} is not supported on Ascend"
        others = either(fact.name for fact in context.facts.frameworks if "ascend" in fact.devices)
        fix = f"use {others}, or remove `ascend`"
        detail = _PADDLE if context.stack.framework.name == "paddle" else ""
        yield error("unsupported-device", message, fix, context.where("ascend"), detail)
    elif not config.cann:
        message = f"there is no compatibility data on which CANN {rules.title} needs"
        yield error("cann-needed", message, "set ascend.cann", context.where("ascend"))
    else:
        yield from rules.all()


class _Rules:
    def __init__(self, context: RuleContext, config: AscendConfig) -> None:
        self.context = context
        self.facts = context.facts
        self.wording = context.wording
        self.config = config
        self.pins = config.pins
        self.framework = context.stack.framework
        self.title = context.facts.title(self.framework)
        self.at_cann = context.own_place(("ascend", "cann"), ("framework", "version"))

    def all(self) -> Iterator[Finding]:
        cann = self.config.fact
        if cann is None:
            names = [fact.name for fact in known_cann(self.facts)]
            guess = nearest(self.config.cann, names)
            fix = f"the closest known version is {guess}; {_LOOK_IT_UP}" if guess else _LOOK_IT_UP
            message = (
                f"there is no compatibility data for CANN {self.config.cann}, so it is not checked"
            )
            yield warning("unknown-pair", message, fix, self.at_cann)
        else:
            if self.pins.cann not in (None, cann.name):
                message = f"{self.pins.cann} is treated as CANN {cann.name}"
                yield note("cann-name", message, f"write {cann.name} to silence this", self.at_cann)
            yield from (
                self._torch(cann) if self.framework.name == "torch" else self._mindspore(cann)
            )
            yield from self._driver(cann)
            yield from self._python(cann)
        yield from self._chip()
        yield from self._kernels()
        yield from self._runtime_variables()
        yield from self._toolkit_packages()

    def _unknown_pair(self, one: str, other: str, where: str) -> Finding:
        message = f"there is no compatibility data on whether {one} works with {other}"
        return warning("unknown-pair", message, _LOOK_IT_UP, where)

    def _mindspore(self, cann: Cann) -> Iterator[Finding]:
        release = self.facts.release(self.framework.name, self.framework.version)
        if release is None or not release.cann:
            yield self._unknown_pair(self.title, f"CANN {cann.name}", self.at_cann)
            return
        if accepts(release, cann):
            return
        releases = [row for row in self.facts.releases if row.package == self.framework.name]
        # If CANN's internal version is not confirmed, it must at least be one that all the
        # framework releases made for this CANN accept.
        paired = [set(row.accepts) for row in releases if row.cann == cann.name]
        possible = set.intersection(*paired) if paired else set()
        if cann.internal and cann.confirmed:
            possible = {cann.internal}
        if not possible:
            yield self._unknown_pair(self.title, f"CANN {cann.name}", self.at_cann)
            return
        fix = self.context.advice("cann-mismatch")
        pins = self.wording.subject_that("pins")
        message = f"{self.title} needs CANN {release.cann}, and {pins} {cann.name}"
        is_certain = release.confirmed and possible.isdisjoint(release.accepts)
        yield mismatch(is_certain, "cann-mismatch", message, fix, self.at_cann, _LATE_FAILURE)

    def _torch(self, cann: Cann) -> Iterator[Finding]:
        torch, wanted, where = self.framework.version, "", self.at_cann
        series = Version(torch).base_version
        for index, pin in self.context.stack.packages.requirements(TORCH_NPU):
            wanted, where = str(pin.specifier), self.context.where("packages", "pip", index)
            if (pin.specifier & f"=={series}.*").is_unsatisfiable():
                fix = self.context.advice("torch-npu-mismatch")
                yield error("torch-npu-mismatch", f"{pin} is not for {self.title}", fix, where)
                return
        fitting = [
            fact.name
            for fact in known_cann(self.facts)
            if any(within(build, wanted) for build in torch_npu_builds(fact, torch))
        ]
        name = f"torch_npu {wanted.removeprefix('==') or f'for {self.title}'}"
        if not fitting or not cann.torch_npu:
            yield self._unknown_pair(name, f"CANN {cann.name}", where)
        elif cann.name not in fitting:
            fix = self.context.advice("cann-mismatch")
            pins = self.wording.subject_that("pins")
            span = either(fitting) if len(fitting) < 4 else f"{fitting[0]} to {fitting[-1]}"
            message = f"{name} needs CANN {span}, and {pins} {cann.name}"
            yield mismatch(cann.lists_all_torch_npu, "cann-mismatch", message, fix, where)

    def _driver(self, cann: Cann) -> Iterator[Finding]:
        driver, where = self.pins.driver, self.context.where("ascend", "driver")
        if not driver or (cann.driver and f"{driver}.".startswith(f"{cann.driver}.")):
            return
        series = ".".join(re.findall(r"\d+", driver)[:2])
        if cann.drivers and within(series, cann.drivers):
            return
        if cann.driver and _is_patch_of(driver, cann.driver):
            return
        fix = self.context.advice("driver-mismatch", f"use driver {cann.driver or cann.drivers}")
        hosts_have = self.wording.hosts_have()
        if cann.drivers:
            # A driver above the range may just be newer than the compatibility data.
            is_below = (SpecifierSet(cann.drivers) & f"<={series}").is_unsatisfiable()
            is_too_old = is_below and cann.lists_all_drivers
            message = (
                f"CANN {cann.name} works with drivers {cann.drivers}, but {hosts_have} {driver}"
            )
            yield mismatch(is_too_old, "driver-mismatch", message, fix, where)
        elif cann.driver:
            message = (
                f"CANN {cann.name} was released with driver {cann.driver}, "
                f"but {hosts_have} {driver}"
            )
            detail = (
                "Huawei does not say which other drivers work with this CANN. "
                "ModelArts fails a job immediately if they are not compatible."
            )
            yield warning("driver-mismatch", message, fix, where, detail)
        else:
            yield self._unknown_pair(f"CANN {cann.name}", f"driver {driver}", where)

    def _python(self, cann: Cann) -> Iterator[Finding]:
        stack = self.context.stack
        limits = {f"CANN {cann.name}": cann.python}
        if self.framework.name == "torch":
            release = self.facts.release(TORCH_NPU, self.framework.version)
            limits[f"torch_npu {self.framework.version}"] = release.python if release else ""
        for name, versions in limits.items():
            if not within(stack.python_series, versions):
                message = f"{name} does not support Python {stack.python}"
                fix = self.context.advice("python-mismatch")
                yield error("python-mismatch", message, fix, self.context.where("python"))

    def _chip(self) -> Iterator[Finding]:
        chip, where = self.config.chip_fact, self.context.where("ascend", "chip")
        if chip is None:
            known = ", ".join(fact.title for fact in self.facts.chips)
            message = f"there is no compatibility data for the chip {self.pins.chip}"
            yield warning("unknown-pair", message, f"the known chips are {known}", where)
            return
        if self.config.is_chip_guessed:
            typed = self.pins.chip
            reason = f"{typed} can mean two generations" if typed else "no chip is set"
            fix = (
                "set ascend.chip to what `npu-smi info` shows, such as 910B3; write 910 if it "
                "shows 910A, 910B or 910ProB, and A3 if it shows Ascend910 and a column Phy-ID"
            )
            yield warning("ambiguous-chip", f"{reason}; building for {chip.title}", fix, where)
        for limit in self.facts.chip_limits:
            if (
                limit.is_about(self.framework.name, self.framework.version)
                and chip.name in limit.chips
            ):
                message = f"{self.title} does not support {chip.title}: {limit.why}"
                fix = self.context.advice("chip-mismatch", unchecked=f"use {limit.instead}")
                yield mismatch(limit.confirmed, "chip-mismatch", message, fix, where)
                if limit.confirmed:
                    return
        if not within(self.config.order, chip.cann):
            message = f"CANN {self.config.cann} has no kernels for {chip.title}"
            fix = self.context.advice("chip-mismatch")
            yield mismatch(chip.confirmed, "chip-mismatch", message, fix, where)

    def _kernels(self) -> Iterator[Finding]:
        if self.pins.kernels or self.context.stack.base_image:
            return
        release = self.facts.release(self.framework.name, self.framework.version)
        if within(self.config.order, _NEEDS_OPS):
            message = f"CANN {self.config.cann} runs no operator without the chip's ops package"
        elif release and release.needs_kernels:
            message = f"{self.title} refuses to start without the chip's kernels package"
        else:
            return
        fix = "set ascend.kernels to true"
        yield error("kernels-needed", message, fix, self.context.where("ascend", "kernels"))

    def _runtime_variables(self) -> Iterator[Finding]:
        for name in filter(self.context.stack.env.__contains__, RUNTIME_VARIABLES):
            message = f"{name} in an image would give every container the same NPUs"
            fix = f"remove it, and pass it when a container starts: docker run -e {name}=..."
            yield error("runtime-variable", message, fix, self.context.where("env", name))

    def _toolkit_packages(self) -> Iterator[Finding]:
        for name in ("te", "topi", "hccl"):
            for index, _ in self.context.stack.packages.requirements(name):
                message = (
                    f"{name} is installed with the CANN toolkit; "
                    "the package of that name on the index is not Huawei's"
                )
                where = self.context.where("packages", "pip", index)
                yield error("toolkit-package", message, "remove it", where)


def _is_patch_of(driver: str, released_with: str) -> bool:
    """Return whether `driver` only adds fixes to the other, as 23.0.3 does to 23.0.0."""
    own, other = (
        re.fullmatch(r"(\d+\.\d+)\.(\d+)(\.\d+)?", one) for one in (driver, released_with)
    )
    return bool(own and other and own[1] == other[1] and int(own[2]) >= int(other[2]))
