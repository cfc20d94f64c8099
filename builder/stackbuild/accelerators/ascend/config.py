"""Resolves the CANN, chip and torch_npu of a stack, from any of their accepted names."""

from __future__ import annotations

import fnmatch
import functools
import re
from dataclasses import dataclass

from packaging.version import Version

from stackbuild.facts.ascend import Cann, Chip
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts, Release
from stackbuild.stack.accelerator_sections import Ascend
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import project_of

TORCH_NPU = "torch-npu"
FIRST_GENERATION, SECOND_GENERATION = "910", "910b"


@dataclass(frozen=True)
class AscendConfig:
    """A stack's `ascend` section, with names normalised and defaults filled in."""

    pins: Ascend
    # The commercial name if the release is known, else as typed. Empty if there is no default.
    cann: str
    fact: Cann | None
    # The chip's family, as kernel packages name it. An unknown chip stays as typed.
    chip: str
    chip_fact: Chip | None
    is_chip_guessed: bool
    # The torch_npu requirement to add, if the stack uses torch and does not list one.
    requirements: tuple[str, ...]

    @property
    def order(self) -> str:
        """The CANN name as a version that can be compared. See `cann_order`."""
        return cann_order(self.cann)

    @property
    def names(self) -> tuple[str, ...]:
        """The release's commercial name, followed by its community names."""
        return (self.cann, *(self.fact.community if self.fact else ()))


def cann_order(name: str) -> str:
    """Convert a CANN name to a PEP 440 version that sorts in release order.

    For example, 8.0.RC3 becomes 8.0rc3, which comes before 8.0.0.
    """
    match = re.match(r"(\d+\.\d+)(?:\.(RC)?(\d+))?", name)
    if not match:
        return "0"
    return match[1] + (f"rc{match[3]}" if match[2] else f".{match[3] or 0}")


def known_cann(facts: Facts) -> list[Cann]:
    """Return the known CANN releases, oldest first. The first row of each name is used."""
    first_of_name = {fact.name: fact for fact in reversed(facts.cann)}
    return sorted(first_of_name.values(), key=lambda f: _release_order(f.name))


def find_cann(facts: Facts, text: str) -> Cann | None:
    """Find a CANN release by its commercial name, community name or internal version number."""
    releases = known_cann(facts)
    named = next((fact for fact in releases if text in (fact.name, *fact.community)), None)
    # An internal number has two fields, or five as in version.info. A product's name has three.
    fields = text.split(".")
    if named or len(fields) in (3, 4):
        return named
    internal = ".".join(fields[:2])
    return next((fact for fact in releases if fact.internal == internal), None)


def torch_npu_builds(fact: Cann, torch: str) -> list[str]:
    """Return the torch_npu versions that support both this CANN and this version of torch."""
    return [build for build in fact.torch_npu if _torch_of(build) == _torch_of(torch)]


# A search for advice asks these two many thousand times.
@functools.cache
def _torch_of(build: str) -> str:
    return Version(build).base_version


@functools.cache
def _release_order(name: str) -> tuple[Version, str]:
    return Version(cann_order(name)), name


def ascend_config(stack: Stack, facts: Facts) -> AscendConfig:
    """Resolve the `ascend` section of a stack that has one."""
    assert stack.ascend
    typed = stack.ascend.cann or _default_cann(stack, facts)
    fact = find_cann(facts, typed)
    cann = fact.name if fact else typed
    chip, is_guessed = _family(stack.ascend.chip, cann, facts)
    chip_fact = find_chip(facts, chip)
    requirements: tuple[str, ...] = ()
    if stack.framework.name == "torch" and TORCH_NPU not in map(project_of, stack.packages.pip):
        builds = torch_npu_builds(fact, stack.framework.version) if fact else []
        series = f"{Version(stack.framework.version).base_version}.*"
        requirements = (f"{TORCH_NPU}=={builds[-1] if builds else series}",)
    family = chip_fact.name if chip_fact else chip
    return AscendConfig(stack.ascend, cann, fact, family, chip_fact, is_guessed, requirements)


def _default_cann(stack: Stack, facts: Facts) -> str:
    framework = stack.framework
    if framework.name != "torch":
        release = facts.release(framework.name, framework.version)
        return (release and release.cann) or ""
    pins = [str(pin.specifier) for _, pin in stack.packages.requirements(TORCH_NPU)]
    # Prefer the CANN of the pinned torch_npu, then that of the first torch_npu for this torch.
    ranked = [
        (not all(within(build, pin) for pin in pins), build != framework.version, index, fact.name)
        for index, fact in enumerate(known_cann(facts))
        for build in torch_npu_builds(fact, framework.version)
    ]
    return min(ranked)[-1] if ranked else ""


def _family(typed: str | None, cann: str, facts: Facts) -> tuple[str, bool]:
    """Return the normalised chip name, and whether it had to be guessed.

    `Ascend910B` is a first-generation SoC, but people also say "910B" for 910B1 to 910B4.
    `Ascend910` is one too, but is also what npu-smi shows for an A3.
    """
    text = _plain(typed or "")
    if text in ("ascend910", "ascend910b"):
        return FIRST_GENERATION, text == "ascend910"
    text = text.removeprefix("ascend")
    if text not in ("", SECOND_GENERATION):
        return text, False
    second = next(chip for chip in facts.chips if chip.name == SECOND_GENERATION)
    return SECOND_GENERATION if within(cann_order(cann), second.cann) else FIRST_GENERATION, True


def find_chip(facts: Facts, text: str) -> Chip | None:
    """Find a chip's family by any of its names."""
    text = _plain(text).removeprefix("ascend")
    for chip in facts.chips:
        if any(fnmatch.fnmatchcase(text, name.lower()) for name in (chip.name, *chip.aliases)):
            return chip
    return None


def _plain(chip: str) -> str:
    return re.sub(r"[\s-]|atlas", "", chip.lower())


def accepts(release: Release, cann: Cann) -> bool:
    """Return whether a release of MindSpore was made for this CANN, or accepts it."""
    return release.cann == cann.name or cann.internal in release.accepts
