"""Tries a set of repairs: resolves, builds, audits and tests it. No project file changes."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.accelerators.ascend.licence import Licence
from stackbuild.audit.report import AuditReport
from stackbuild.audit.targets import audit_layers, layers_in_cache
from stackbuild.check.checked import CheckedStack
from stackbuild.check.locked import LockedStack
from stackbuild.engines.native.builder import NativeBuild
from stackbuild.facts.tables import Facts
from stackbuild.findings import Fault, Finding
from stackbuild.host.devices import DeviceRequest
from stackbuild.lockfile.model import Lock, PlatformLock, Repair
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import Platform
from stackbuild.resolve.conda import CondaResolver
from stackbuild.resolve.resolution import resolve_stack
from stackbuild.smoke.in_image import smoke_test
from stackbuild.smoke.report import CheckFault
from stackbuild.stack.pip_entries import is_requirement, project_of
from stackbuild.workspace import Workspace

AUDIT = "audit"
# The cheapest check that shows whether a change has broken the framework itself.
_FRAMEWORK_CHECK = "float32"


class OutOfTime(Exception):
    """The search has reached its time limit."""


@dataclass(frozen=True)
class Trial:
    """One platform's lock, and what is wrong with its image."""

    repairs: tuple[Repair, ...]
    lock: PlatformLock
    faults: tuple[CheckFault, ...]
    # The findings of the audit and of the smoke tests, for the user.
    findings: tuple[Finding, ...]

    def has(self, fault: CheckFault) -> bool:
        """Return whether this trial fails with the same error as `fault`."""
        return any(one.error == fault.error for one in self.faults)


@dataclass
class Trials:
    """Runs trials for one platform. Each starts from the same lock, and shares its layers."""

    workspace: Workspace
    checked: CheckedStack
    start: Lock
    platform: Platform
    device: str
    licence: Licence
    conda: CondaResolver
    # The value of `time.monotonic()` after which no trial starts.
    deadline: float = math.inf
    # Whether trials run the stack's own `tests`, and its service.
    runs_tests: bool = False
    count: int = 0
    _by_lock: dict[tuple[bool, str], Trial] = field(default_factory=dict)

    def run(self, repairs: Sequence[Repair], unpinned: str | None = None) -> Trial | None:
        """Try `repairs`. Returns None if the packages cannot be resolved or built with them.

        `unpinned` names a package whose pin in the stack is ignored, to find a pair that works.
        """
        if time.monotonic() > self.deadline:
            raise OutOfTime
        checked = self._variant(tuple(repairs), unpinned)
        tried = ", ".join(map(str, repairs)) or "no repairs"
        with self.workspace.task(f"try {tried}"):
            try:
                lock, _ = resolve_stack(
                    self.workspace, checked, self.licence, self.start, False, self.conda
                )
                return self.test(checked, lock)
            except Fault:
                return None

    def test(self, checked: CheckedStack, lock: Lock) -> Trial:
        """Build and test this platform of `lock`, unless an earlier trial had the same."""
        part, repairs = lock.platforms[str(self.platform)], lock.repairs or ()
        key = self.runs_tests, part.model_dump_json()
        if key not in self._by_lock:
            self.count += 1
            self._by_lock[key] = Trial(repairs, part, *self._faults_of(checked, lock))
        return replace(self._by_lock[key], repairs=repairs)

    def test_again(self, trial: Trial) -> Trial:
        """Test the lock of an earlier trial with the checks that apply now."""
        lock = Lock.of(
            self.start.inputs, {str(self.platform): trial.lock}, trial.repairs, self.start.framework
        )
        with self.workspace.task("run the stack's tests"):
            return self.test(self._variant(trial.repairs, None), lock)

    def _variant(self, repairs: tuple[Repair, ...], unpinned: str | None) -> CheckedStack:
        stack = self.checked.stack
        pip = tuple(
            _without_pin(text) if project_of(text) == unpinned and is_requirement(text) else text
            for text in stack.packages.pip
        )
        packages = stack.packages.model_copy(update={"pip": pip})
        constraints = tuple(text for text in stack.constraints if project_of(text) != unpinned)
        variant = stack.model_copy(
            update={
                "platforms": (str(self.platform),),
                "packages": packages,
                "constraints": constraints,
            }
        )
        return replace(self.checked, stack=variant, repairs=repairs)

    def _faults_of(
        self, checked: CheckedStack, lock: Lock
    ) -> tuple[tuple[CheckFault, ...], tuple[Finding, ...]]:
        workspace, facts = self.workspace, self.checked.facts
        locked = LockedStack(checked, lock, checked.file.lock_path, False, ())
        image, _ = NativeBuild(workspace, make_plan(locked, self.platform)).run()
        checks = ["imports"] if checked.stack.framework.is_none else ["imports", _FRAMEWORK_CHECK]
        if self.runs_tests:
            checks += [f"command-{number}" for number, _ in enumerate(checked.stack.tests, 1)]
            checks += ["service"] if checked.stack.healthcheck else []
        smoke = smoke_test(workspace, image, DeviceRequest(self.device), checks=checks)
        faults = [
            fault
            for check in smoke.checks
            if check.status == "failed"
            for fault in check.faults or [CheckFault(check.name, check.summary)]
        ]
        audit = audit_layers(workspace, image.config, layers_in_cache(workspace, image), facts)
        errors = [finding for finding in audit.findings if finding.severity == "error"]
        faults += _audit_faults(audit, errors, facts)
        return tuple(faults), (*errors, *smoke.findings) if faults else ()


def _audit_faults(
    audit: AuditReport, errors: Sequence[Finding], facts: Facts
) -> Iterator[CheckFault]:
    """Yield a fault for each error, and first one for each missing library that Debian has."""
    if any(finding.code == "missing-library" for finding in errors):
        for name, files in audit.libraries.items():
            library = facts.library(name)
            if not any(files) and library and library.apt and library.kind == "system":
                yield CheckFault(AUDIT, f"{name} cannot be found", missing_library=name)
    for finding in errors:
        yield CheckFault(AUDIT, finding.message)


def _without_pin(text: str) -> str:
    requirement = Requirement(text)
    requirement.specifier = SpecifierSet()
    return str(requirement)
