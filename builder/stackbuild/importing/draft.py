"""Derives a stack's keys from an environment, the user's choices and the compatibility data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from stackbuild.accelerators.ascend.config import ascend_config
from stackbuild.accelerators.cuda.rules import FIRST_WITH_NVCC
from stackbuild.check.cpu_build import with_cpu_index
from stackbuild.facts.rows import either
from stackbuild.facts.tables import Facts, FrameworkFact
from stackbuild.findings import BadInput, Finding, error, note, warning
from stackbuild.importing.accelerator import ascend_key, clues_for, cuda_key, guessed_cuda
from stackbuild.importing.adjusting import Data, adjusted, stack_of
from stackbuild.importing.environment import Clue, Environment, Package
from stackbuild.importing.framework import (
    PYTHONS,
    distributions_of,
    frameworks_in,
    likeliest_python,
    likeliest_release,
    release_of,
)
from stackbuild.importing.own_stack import portable
from stackbuild.importing.pins import pip_entries
from stackbuild.importing.selection import packages_on
from stackbuild.platforms import Platform, parse_platform
from stackbuild.project.markers import may_hold
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.python_sections import CPU_SUFFIX, NO_FRAMEWORK, Framework
from stackbuild.versions import is_older, shortened, with_three_fields


@dataclass(frozen=True)
class Choices:
    """The user's options, which override what the source says."""

    python: str | None = None
    framework: Framework | None = None
    device: str | None = None
    platform: str | None = None


@dataclass(frozen=True)
class Guesses:
    """What trial resolutions found for the keys that neither the source nor the user gives."""

    python: str | None = None
    framework: Framework | None = None
    cuda: str | None = None
    as_of: str | None = None
    # The conda packages that have no wheel of their name.
    not_on_index: frozenset[str] = frozenset()


@dataclass
class Draft:
    """The keys of a stack that copies the source's entries, and how certain they are."""

    data: Data = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # The source's packages for this Python and platform, and those removed to pass `check`.
    packages: dict[str, Package] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    # The `constraints`, `overrides` and `excludes` that the referred files will add.
    bounds: Data = field(default_factory=dict)
    is_python_guessed: bool = False
    is_cuda_guessed: bool = False
    # Whether the source or the user gives the framework's version. If not, the range asked for.
    is_pinned: bool = False
    asked: str = ""
    # Whether the user or the source asks for the CPU, which is otherwise only assumed.
    is_cpu_asked: bool = False


def draft_stack(
    environment: Environment,
    choices: Choices,
    facts: Facts,
    host: Platform,
    directory: Path,
    guesses: Guesses,
) -> Draft:
    """Return the keys of a stack for `environment`, with what was assumed or changed.

    `directory` is where the stack file will be written.
    """
    drafter = _Drafter(environment, choices, guesses, facts, host)
    data = drafter.own_stack() if environment.stack else drafter.new_stack(directory)
    fixed = {key for key in ("python", "device") if getattr(choices, key)}
    draft, before = drafter.draft, _pip_names(data)
    draft.data, changes = adjusted(data, environment.source, drafter.places, facts, fixed)
    stack = stack_of(draft.data, environment.source, facts)
    if stack.ascend and stack.framework.is_exact and (ascend := ascend_config(stack, facts)).cann:
        draft.data["ascend"] = {"cann": ascend.cann, **draft.data["ascend"]}
    draft.dropped |= before - _pip_names(draft.data)
    draft.findings = [*environment.findings, *drafter.findings, *changes]
    return draft


def with_cpu_build(data: Data, facts: Facts) -> Data:
    """Return `data` with +cpu on the framework's version, if its vendor has such builds.

    This comes after the trial resolutions, so that they need only the default index.
    """
    framework = data.get("framework")
    if not framework or not with_cpu_index(facts, framework["name"]):
        return data
    version = framework.get("version", "").partition("+")[0] + CPU_SUFFIX
    return {**data, "framework": {**framework, "version": version}}


def _pip_names(data: Data) -> set[str]:
    return set(map(project_of, data.get("packages", {}).get("pip", ())))


class _Drafter:
    def __init__(
        self,
        environment: Environment,
        choices: Choices,
        guesses: Guesses,
        facts: Facts,
        host: Platform,
    ) -> None:
        self.draft = Draft()
        self._guesses = guesses
        self._environment = environment
        self._source = environment.source
        self._choices = choices
        self._facts = facts
        self._host = host
        self._platform = parse_platform(choices.platform or environment.platform or str(host))
        self.places: dict[str, str] = {}
        self.findings: list[Finding] = []

    def own_stack(self) -> Data:
        """Return the stack recorded in an image that stackbuild built, with the user's choices."""
        choices = self._choices
        stack = stack_of(dict(self._environment.stack or {}), self._source, self._facts)
        if choices.framework and choices.framework.name != stack.framework.name:
            message = f"the image was built from a stack for {stack.framework.name}"
            raise BadInput(error("usage", message, "leave the option out", "--framework"))
        data, self.findings = portable(stack, self._source)
        data["python"] = choices.python or stack.python
        if choices.framework and choices.framework.version:
            data["framework"] = choices.framework.keys_set()
        if choices.platform or (not stack.platforms and self._platform != self._host):
            data["platforms"] = [str(self._platform)]
        if choices.device not in (None, stack.device):
            data.pop(stack.device, None)
            data |= {} if choices.device == "cpu" else {str(choices.device): {}}
            if stack.framework.is_cpu_build and choices.device == "cuda":
                data["framework"]["version"] = data["framework"]["version"].removesuffix(CPU_SUFFIX)
        self.draft.is_cpu_asked = choices.device == "cpu"
        return data

    def new_stack(self, directory: Path) -> Data:
        """Return a stack inferred from the environment's packages."""
        environment, facts = self._environment, self._facts
        framework = self._framework()
        names = distributions_of(framework, facts)
        python = self._python(framework, names)
        packages, conflicts = packages_on(environment, shortened(python, 2), self._platform)
        self.findings += conflicts
        data: Data = {"python": python}
        own, version = self._release(framework, names, packages, python)
        if framework.name != NO_FRAMEWORK:
            self._report_release(framework, own, version)
            data["framework"] = {"name": framework.name, "version": version}
        if self._choices.platform or self._platform != self._host:
            data["platforms"] = [str(self._platform)]
        clues = clues_for(framework, version, own, packages, environment, facts)
        if self._choices.framework and self._choices.framework.is_cpu_build:
            clues.insert(0, Clue("cpu", None, "--framework"))
        device = self._device(framework, clues)
        self.draft.is_cpu_asked = device == "cpu" and bool(self._choices.device or clues)
        if device == "cuda":
            data["cuda"] = self._cuda(clues, framework, version, packages)
        elif device == "ascend":
            data["ascend"] = ascend_key(clues, environment, facts)
        if device != "ascend" and "torch-npu" in packages:
            del packages["torch-npu"]
            self.draft.dropped.add("torch-npu")
        conda = {*environment.conda, *self._guesses.not_on_index}
        self.draft.packages = {**packages, own.name: own} if own.is_referred else packages
        wheels = {
            key: one for key, one in packages.items() if key not in self._guesses.not_on_index
        }
        stack = stack_of(data, self._source, facts)
        self.places, findings = pip_entries(stack, names, wheels, environment, facts, directory)
        self.findings += findings
        # A wheel such as tensorflow-cpu is the framework's only if the stack lists it.
        supplies = (row for row in facts.supplies if row.device == device)
        if not own.is_referred and any(row.beside == own.name for row in supplies):
            self.places[own.name] = own.where
        lists = {
            "pip": list(self.places),
            "conda": sorted(conda),
            "apt": sorted(set(environment.apt)),
        }
        data["packages"] = {key: entries for key, entries in lists.items() if entries}
        indexes: Data = {name: url or {} for name, url in environment.indexes.items()}
        more = {"as_of": self._guesses.as_of, "env": environment.env, "indexes": indexes}
        self.draft.bounds = self._bounds(python)
        return data | {key: value for key, value in more.items() if value}

    def _bounds(self, python: str) -> Data:
        environment = self._environment
        pins = (one for one in environment.constraints if one.name and one.is_referred)
        return {
            "constraints": [
                str(one).partition("+")[0]
                for one in pins
                if may_hold(one.marker, shortened(python, 2))
            ],
            "overrides": environment.overrides,
            "excludes": environment.excludes,
        }

    def _cuda(
        self,
        clues: list[Clue],
        framework: FrameworkFact,
        version: str,
        packages: dict[str, Package],
    ) -> Data:
        facts, release = self._facts, {"name": framework.name, "version": version}
        key = cuda_key(clues, release, packages, self._environment, facts)
        # Otherwise the framework's wheel tells its CUDA when it is locked.
        has_add_on = any(row.add_on for row in facts.cuda_frameworks if row.name == framework.name)
        if not key and (has_add_on or framework.name == NO_FRAMEWORK):
            self.draft.is_cuda_guessed = has_add_on
            key = {"version": self._guesses.cuda or guessed_cuda(packages, facts)}
            message = f"it names no CUDA version, so cuda.version is set to {key['version']}"
            self.findings.append(
                warning("assumed", message, "to use another, edit it", self._source)
            )
        if self._environment.wants_nvcc and not is_older(key.get("version", "0"), FIRST_WITH_NVCC):
            key["devel"] = True
        return key

    def _framework(self) -> FrameworkFact:
        if chosen := self._choices.framework or self._guesses.framework:
            framework = self._facts.framework(chosen.name)
            if self._choices.framework or framework not in frameworks_in(
                self._environment, self._facts
            ):
                return framework
        if not (found := frameworks_in(self._environment, self._facts)):
            message = "it names no framework, so the stack has none, unless a package requires one"
            fix = "to add one, pass --framework NAME"
            self.findings.append(note("assumed", message, fix, self._source))
            return self._facts.framework(NO_FRAMEWORK)
        if others := [framework.name for framework in found[1:]]:
            message = f"it has several frameworks, and the stack is made for {found[0].name}"
            fix = f"to use another framework, pass --framework {either(others)}"
            self.findings.append(warning("assumed", message, fix, self._source))
        return found[0]

    def _python(self, framework: FrameworkFact, names: list[str]) -> str:
        reported = self._environment.python
        if python := self._choices.python or (reported if reported in PYTHONS else None):
            return python
        packages, _ = packages_on(self._environment, "3.10", self._platform)
        version = self._release(framework, names, packages, None)[1]
        release = self._facts.release(framework.name, version)
        # A release with no compatibility data is more often too old than too new.
        supported = release.python if release else "<3.11"
        if framework.name == NO_FRAMEWORK:
            supported = ""
        python = self._guesses.python or likeliest_python(supported, self._environment.python_range)
        self.draft.is_python_guessed = True
        why = "the input names no exact Python version"
        if reported:
            why = f"Python {reported} is not supported"
        message = f"{why}, so python is set to {python}"
        fix = "to use another version, pass --python X.Y"
        self.findings.append(warning("assumed", message, fix, self._source))
        return python

    def _release(
        self,
        framework: FrameworkFact,
        names: list[str],
        packages: dict[str, Package],
        python: str | None,
    ) -> tuple[Package, str]:
        # conda's `pytorch` and pip's `torch` can both be there. The one with a version says more.
        present = [packages[name] for name in names if name in packages]
        own = min(present, key=lambda one: not one.versions, default=Package(names[-1]))
        if framework.name == NO_FRAMEWORK:
            return own, ""
        if not own.where and self._environment.has_lock:
            own = next((one for one in self._environment.constraints if one.name in names), own)
        chosen, guess = self._choices.framework, self._guesses.framework
        asked = chosen.specifier if chosen and chosen.version else own.versions
        self.draft.asked = asked
        self.draft.is_pinned = bool(Package(own.name, asked).version)
        if pin := Package(own.name, asked).version:
            return own, release_of(pin)
        series = python and shortened(python, 2)
        version = (
            guess.version
            if guess
            else likeliest_release(
                framework, asked, packages, self._environment, series, self._facts
            )
        )
        # A range of releases without compatibility data starts at its lower bound.
        lowest = (one.version for one in SpecifierSet(asked) if one.operator in (">=", "~=", "=="))
        if not (version := version or with_three_fields(next(lowest, "").removesuffix(".*"))):
            message = f"there is no compatibility data for any release that matches {own}"
            fix = f"pin an exact version, as in {own.name}==X.Y.Z"
            raise BadInput(error("no-framework", message, fix, own.where or self._source))
        return replace(own, name=own.name if own.where else framework.distribution), version

    def _report_release(self, framework: FrameworkFact, own: Package, version: str) -> None:
        fix, where = "to use another version, edit framework.version", own.where or self._source
        if self._choices.framework and self._choices.framework.is_exact:
            return
        if not own.version or (self._choices.framework and self._choices.framework.version):
            message = f"it has no exact version of {framework.title}, so {version} is used"
            self.findings.append(warning("assumed", message, fix, where))
            return
        found = Version(own.version)
        is_usual = (found.local or "cpu").startswith(("cpu", "cu"))
        if not is_usual or found.is_devrelease or found.pre != Version(version).pre:
            message = f"{own} is not a build that can be locked, so {version} is used"
            self.findings.append(warning("pin-changed", message, fix, where))

    def _device(self, framework: FrameworkFact, clues: list[Clue]) -> str:
        if device := self._choices.device:
            return device
        device = clues[0].device if clues else "cpu"
        reason = (
            f"based on {clues[0].reason}" if clues else "since nothing points to another device"
        )
        others = either(other for other in framework.devices if other != device)
        message = f"the stack is for {device}, {reason}"
        fix = f"to use another device, pass --device {others}"
        self.findings.append(note("assumed", message, fix, self._source))
        return device
