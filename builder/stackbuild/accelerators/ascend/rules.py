"""The rules of `check` for Ascend stacks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.accelerators.ascend.config import (
    TORCH_NPU,
    AscendConfig,
    cann_order,
    known_cann,
    torch_npu_builds,
)
from stackbuild.facts.ascend import Cann
from stackbuild.facts.rows import either, example_of, mismatch, python_series_in, within
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Release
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
_LOOK_IT_UP = "check Huawei's compatibility tables; you can add the result in a file under `facts`"


def check_ascend(context: RuleContext, config: AscendConfig) -> Iterator[Finding]:
    """Report the pins of an Ascend stack that are not compatible with each other."""
    if context.stack.framework.is_none:
        # The packages may bring a framework. The rules run when locking has chosen it.
        return
    rules = _Rules(context, config)
    if "ascend" not in context.facts.framework(context.stack.framework.name).devices:
        message = f"{rules.title} is not supported on Ascend"
        others = either(fact.name for fact in context.facts.frameworks if "ascend" in fact.devices)
        fix = f"use {others}, or remove `ascend`"
        yield error("unsupported-device", message, fix, context.where("ascend"))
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
        yield from self._runtime_variables()
        yield from self._toolkit_packages()

    def _unknown_pair(self, one: str, other: str, where: str) -> Finding:
        message = f"there is no compatibility data on whether {one} works with {other}"
        return warning("unknown-pair", message, _LOOK_IT_UP, where)

    def _frameworks_for(self, cann: Cann) -> list[str]:
        """Return the framework versions that support `cann` and are not known to lack the chip."""
        name, chip = self.framework.name, self.config.chip_fact
        if (
            chip
            and not self.config.is_chip_guessed
            and not within(cann_order(cann.name), chip.cann)
        ):
            return []
        versions = [Version(build).base_version for build in reversed(cann.torch_npu)]
        if name != "torch":
            rows = (row for row in self.facts.releases if row.package == name)
            versions = [example_of(row.versions) for row in rows if _accepts(row, cann)]
        limits = [limit for limit in self.facts.chip_limits if self.config.chip in limit.chips]
        return [v for v in versions if not any(limit.is_about(name, v) for limit in limits)]

    def _mindspore(self, cann: Cann) -> Iterator[Finding]:
        release = self.facts.release(self.framework.name, self.framework.version)
        if release is None or not release.cann:
            yield self._unknown_pair(self.title, f"CANN {cann.name}", self.at_cann)
            return
        if _accepts(release, cann):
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
        fitting = [release.cann, *(f.name for f in known_cann(self.facts) if _accepts(release, f))]
        frameworks = either(self._frameworks_for(cann))
        fix = self.wording.change({"ascend.cann": either(fitting), "framework.version": frameworks})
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
                build = either(torch_npu_builds(cann, torch)) or series
                fix = self.wording.or_remove(self.wording.request(f"{TORCH_NPU}=={build}"))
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
            fix = self.wording.change({"ascend.cann": either(fitting)})
            fix += f", or use torch_npu {either(cann.torch_npu)}"
            pins = self.wording.subject_that("pins")
            message = f"{name} needs CANN {either(fitting)}, and {pins} {cann.name}"
            yield error("cann-mismatch", message, fix, where)
        if "linux/amd64" in self.context.stack.platforms:
            message = (
                "on amd64, the index's torch is a CUDA build, but torch_npu needs the CPU build"
            )
            fix = "add a +cpu wheel of torch to packages.pip, or build for arm64 only"
            if not any(
                "cpu" in text and "torch-" in text for text in self.context.stack.packages.pip
            ):
                yield warning("torch-cuda-build", message, fix, self.context.where("platforms"))

    def _driver(self, cann: Cann) -> Iterator[Finding]:
        driver, where = self.pins.driver, self.context.where("ascend", "driver")
        if not driver or (cann.driver and f"{driver}.".startswith(f"{cann.driver}.")):
            return
        series = ".".join(re.findall(r"\d+", driver)[:2])
        if cann.drivers and within(series, cann.drivers):
            return
        others = [
            f"{self.framework.name} {versions[0]} with CANN {fact.name}"
            for fact in known_cann(self.facts)
            if f"{fact.driver}.".startswith(f"{series}.")
            or (fact.drivers and within(series, fact.drivers))
            if fact != cann and (versions := self._frameworks_for(fact))
        ]
        fix = either([f"use driver {cann.driver or cann.drivers}", *reversed(others[-3:])])
        hosts_have = self.wording.hosts_have()
        if cann.drivers:
            # A driver above the range may just be newer than the compatibility data.
            is_too_old = (SpecifierSet(cann.drivers) & f"<={series}").is_unsatisfiable()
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
                fix = f"set python to one of: {python_series_in(versions)}"
                yield error("python-mismatch", message, fix, self.context.where("python"))

    def _chip(self) -> Iterator[Finding]:
        chip, where = self.config.chip_fact, self.context.where("ascend", "chip")
        if chip is None:
            known = ", ".join(fact.title for fact in self.facts.chips)
            message = f"there is no compatibility data for the chip {self.pins.chip}"
            yield warning("unknown-pair", message, f"the known chips are {known}", where)
            return
        if self.config.is_chip_guessed:
            reason = "910B can mean two generations" if self.pins.chip else "no chip is set"
            fix = (
                "set ascend.chip to what `npu-smi info` shows, such as 910B3; "
                "write 910 if it shows 910A, 910B or 910ProB"
            )
            yield warning("ambiguous-chip", f"{reason}; building for {chip.title}", fix, where)
        for limit in self.facts.chip_limits:
            if (
                limit.is_about(self.framework.name, self.framework.version)
                and chip.name in limit.chips
            ):
                message = f"{self.title} does not support {chip.title}: {limit.why}"
                yield mismatch(
                    limit.confirmed, "chip-mismatch", message, f"use {limit.instead}", where
                )
                if limit.confirmed:
                    return
        if not within(self.config.order, chip.cann):
            names = (
                f.name for f in known_cann(self.facts) if within(cann_order(f.name), chip.cann)
            )
            message = f"CANN {self.config.cann} has no kernels for {chip.title}"
            fix = self.wording.change({"ascend.cann": f"{next(names, chip.cann)} or later"})
            yield mismatch(chip.confirmed, "chip-mismatch", message, fix, where)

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


def _accepts(release: Release, cann: Cann) -> bool:
    return release.cann == cann.name or cann.internal in release.accepts
