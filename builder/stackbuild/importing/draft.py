"""Derives a stack's keys from an environment, the user's choices and the compatibility data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from stackbuild.accelerators.ascend.config import ascend_config
from stackbuild.facts.rows import either
from stackbuild.facts.tables import Facts, FrameworkFact
from stackbuild.findings import BadInput, Finding, error, note, warning
from stackbuild.importing.accelerator import ascend_key, clues_for, cuda_key
from stackbuild.importing.adjusting import Data, adjusted, stack_of
from stackbuild.importing.environment import Clue, Environment, Package
from stackbuild.importing.framework import (
    PYTHONS,
    distributions_of,
    frameworks_in,
    likeliest_python,
    likeliest_release,
    no_framework,
    release_of,
)
from stackbuild.importing.own_stack import portable
from stackbuild.importing.pins import pip_entries
from stackbuild.importing.selection import packages_on
from stackbuild.platforms import Platform, parse_platform
from stackbuild.versions import shortened


@dataclass(frozen=True)
class Choices:
    """The user's options, which override what the source says."""

    python: str | None = None
    framework: str | None = None
    device: str | None = None
    platform: str | None = None


def draft_stack(
    environment: Environment, choices: Choices, facts: Facts, host: Platform, directory: Path
) -> tuple[Data, list[Finding]]:
    """Return the keys of a stack for `environment`, and findings about what was assumed or changed.

    `directory` is where the stack file will be written.
    """
    draft = _Draft(environment, choices, facts, host)
    data = draft.own_stack() if environment.stack else draft.new_stack(directory)
    fixed = {key for key in ("python", "device") if getattr(choices, key)}
    data, changes = adjusted(data, environment.source, draft.places, facts, fixed)
    stack = stack_of(data, environment.source, facts)
    if stack.ascend and (ascend := ascend_config(stack, facts)).cann:
        data["ascend"] = {"cann": ascend.cann, **data["ascend"]}
    return data, [*environment.findings, *draft.findings, *changes]


class _Draft:
    def __init__(
        self, environment: Environment, choices: Choices, facts: Facts, host: Platform
    ) -> None:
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
        if choices.framework not in (None, stack.framework.name):
            message = f"the image was built from a stack for {stack.framework.name}"
            raise BadInput(error("usage", message, "leave the option out", "--framework"))
        data, self.findings = portable(stack, self._source)
        data["python"] = choices.python or stack.python
        if choices.platform or (not stack.platforms and self._platform != self._host):
            data["platforms"] = [str(self._platform)]
        if choices.device not in (None, stack.device):
            data.pop(stack.device, None)
            data |= {} if choices.device == "cpu" else {str(choices.device): {}}
        return data

    def new_stack(self, directory: Path) -> Data:
        """Return a stack inferred from the environment's packages."""
        environment, facts = self._environment, self._facts
        framework = self._framework()
        names = distributions_of(framework, facts)
        python = self._python(framework, names)
        packages, conflicts = packages_on(environment, shortened(python, 2), self._platform)
        self.findings += conflicts
        own, version = self._release(framework, names, packages, python)
        self._report_release(framework, own, version)
        data: Data = {"python": python, "framework": {"name": framework.name, "version": version}}
        if self._choices.platform or self._platform != self._host:
            data["platforms"] = [str(self._platform)]
        clues = clues_for(framework, version, own, packages, environment, facts)
        device = self._device(framework, clues)
        if device == "cuda":
            data["cuda"] = cuda_key(clues, data["framework"], packages, environment, facts)
        elif device == "ascend":
            data["ascend"] = ascend_key(clues, environment, facts)
        if device != "ascend":
            packages.pop("torch-npu", None)
        stack = stack_of(data, self._source, facts)
        self.places, findings = pip_entries(stack, names, packages, environment, facts, directory)
        self.findings += findings
        lists = {"pip": list(self.places), "conda": sorted(set(environment.conda))}
        data["packages"] = {key: entries for key, entries in lists.items() if entries}
        return data

    def _framework(self) -> FrameworkFact:
        if self._choices.framework:
            return self._facts.framework(self._choices.framework)
        if not (found := frameworks_in(self._environment, self._facts)):
            raise no_framework(self._environment, self._facts)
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
        python = likeliest_python(supported, self._environment.python_range)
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
        own = next((packages[name] for name in names if name in packages), Package(names[-1]))
        if own.version:
            return own, release_of(own.version)
        series = python and shortened(python, 2)
        version = likeliest_release(
            framework, own.versions, packages, self._environment, series, self._facts
        )
        if not version:
            message = f"there is no compatibility data for any release that matches {own}"
            fix = f"pin an exact version, as in {own.name}==X.Y.Z"
            raise BadInput(error("no-framework", message, fix, own.where or self._source))
        return replace(own, name=own.name if own.where else framework.distribution), version

    def _report_release(self, framework: FrameworkFact, own: Package, version: str) -> None:
        fix, where = "to use another version, edit framework.version", own.where or self._source
        if not own.version:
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
