"""The `repair` command: changes a lock until the stack's imports and tests pass."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.accelerators.registry import accelerator_named
from stackbuild.check.checked import CheckedStack, check_stack
from stackbuild.check.lock_inputs import why_outdated
from stackbuild.check.locked import LockedStack
from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, Fault, Finding, error, note, warning
from stackbuild.lockfile.changes import Change, changes_between
from stackbuild.lockfile.model import Lock, Repair, read_lock
from stackbuild.packages.python_target import Target
from stackbuild.plan.planner import choose_platforms
from stackbuild.platforms import Platform
from stackbuild.progress import Progress
from stackbuild.repair.history import History
from stackbuild.repair.search import Search
from stackbuild.repair.trials import OutOfTime, Trial, Trials
from stackbuild.resolve.conda import CondaResolver
from stackbuild.resolve.locker import licence_in, lock_path_of, require_writable
from stackbuild.resolve.repairs import resolve_keeping_repairs
from stackbuild.resolve.resolution import resolve_stack
from stackbuild.runtime.launch import probe_devices, require_devices
from stackbuild.settings import Settings
from stackbuild.workspace import Workspace, open_workspace

DEFAULT_TIME_LIMIT = 1200.0


@dataclass(frozen=True)
class Repaired:
    """The result of `repair_stack`."""

    # The lock file, and whether it was written.
    path: Path
    changed: bool
    # Every repair that the lock now has, including earlier ones.
    repairs: tuple[Repair, ...]
    # The packages whose versions differ from those before the search, on the tested platform.
    changes: tuple[Change, ...]
    # How many images were built and tested.
    trials: int
    findings: tuple[Finding, ...]


def repair_stack(
    stack: str | Path,
    *,
    platform: str | None = None,
    device: str | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Repaired:
    """Search for the smallest change of the lock with which the imports and the stack's tests pass.

    It may bound the version of a package that the stack does not pin, add an undeclared
    dependency, or add a system library. It never changes the stack file. Earlier repairs that are
    no longer needed are removed.

    - `platform` is the one platform to test. The repairs apply to all of the stack's platforms.
    - `device` is what to test on. The default is the stack's own if this host has it, and
      otherwise the CPU.
    - `time_limit` is the number of seconds after which no further trial starts.

    Raises `Fault` if no change works or the time runs out. The lock is then left as it was.
    """
    if not time_limit > 0:
        raise BadInput(error("usage", "the time limit must be more than 0 seconds", "raise it"))
    with open_workspace(settings, progress) as workspace:
        checked = check_stack(stack).or_raise()
        licence, conda = licence_in(workspace, accept_eula), CondaResolver(workspace)
        if checked.accelerator.needs_licence:
            licence.require()
        path = lock_path_of(workspace, checked.file)
        on_disk = read_lock(path) if path.exists() else None
        start, findings = on_disk, list(checked.findings)
        if start is None or why_outdated(start, checked):
            start, found = resolve_keeping_repairs(
                workspace, checked, licence, on_disk, False, conda
            )
            findings += found
        locked = LockedStack.of(checked, start, path)
        checked, chosen = locked.checked.or_raise(), _only_platform(locked, platform)
        if start.platforms[str(chosen)].cann:
            licence.require()
        device, remarks = _device_to_test_on(workspace, checked, device)
        trials = Trials(workspace, checked, start, chosen, device, licence, conda)

        before = trials.test(checked, start)
        trials.deadline = time.monotonic() + time_limit
        after = _search(trials, before, time_limit)
        lock = start
        if after.repairs != before.repairs:
            lock, found = _lock_with(trials, after)
            findings += found
        if lock != on_disk:
            require_writable(checked, path)
            write_atomically(path, lock.as_bytes())
    return Repaired(
        path=path,
        changed=lock != on_disk,
        repairs=after.repairs,
        changes=tuple(changes_between(before.lock, lock.platforms[str(chosen)])),
        trials=trials.count,
        findings=tuple(
            dict.fromkeys([*findings, *remarks, *_repair_findings(checked, before, after)])
        ),
    )


def _only_platform(locked: LockedStack, wanted: str | None) -> Platform:
    first, *others = choose_platforms(locked, wanted)
    if others:
        message, fix = "a repair is tested on one platform", f"name one, such as {first}"
        raise BadInput(error("usage", message, fix, "--platform"))
    return first


def _device_to_test_on(
    workspace: Workspace, checked: CheckedStack, device: str | None
) -> tuple[str, list[Finding]]:
    accelerator = accelerator_named(device or checked.stack.device)
    if device:
        require_devices(workspace, accelerator, (), None)
    elif (host := probe_devices(workspace, accelerator, None)) and host.missing:
        message = f"the search ran on the CPU, since this host does not have {accelerator.hardware}"
        return "cpu", [note("repair-on-cpu", message, "run `stackbuild test` on the device too")]
    return accelerator.name, []


def _search(trials: Trials, before: Trial, time_limit: float) -> Trial:
    """Return the trial that passes with the fewest repairs. Raises `Fault` if none passes."""
    lock = before.lock
    system = lock.base or trials.checked.facts.base_of(trials.checked.stack)
    assert system
    target = Target(trials.platform, lock.python.version, system.glibc)
    search = Search(trials, History(trials.workspace, trials.checked, target))
    failing = before
    try:
        solved = search.solve(before)
        # The stack's tests may train for minutes, so they wait until everything imports.
        if solved and (trials.checked.stack.tests or trials.checked.stack.healthcheck):
            trials.runs_tests, search.dead_end = True, None
            with_tests = trials.test_again(solved)
            failing = with_tests if with_tests.faults else before
            solved = search.solve(with_tests)
    except OutOfTime:
        message = f"no repair was found within {time_limit:g} s (images tested: {trials.count})"
        fix = "raise --time-limit; the layers that were built are in the cache"
        raise Fault(*failing.findings, error("repair-failed", message, fix)) from None
    if solved is None:
        # Their own fix is to run `repair`.
        causes = (
            replace(one, fix="") if one.code == "smoke-failed" else one for one in failing.findings
        )
        raise Fault(*causes, _why_unsolved(trials, search, failing))
    # The last repair was needed for the last error, so only the earlier ones may be needless.
    return search.minimised(solved, solved.repairs[:-1] if failing.faults else solved.repairs)


def _why_unsolved(trials: Trials, search: Search, before: Trial) -> Finding:
    # The pins' own error may have been hidden behind one that the search could cure.
    stuck = search.dead_end or before
    if found := search.contradiction(stuck) or search.contradiction(before):
        pins, where = _pair_text(found.pins), trials.checked.where("packages", "pip")
        fix = "change one of the two pins; no other version of either was seen to work"
        if found.working:
            working = _pair_text(found.working)
            fix = f"change one pin: the nearest pair that was seen to work is {working}"
        message = f"the stack's own pins {pins} do not work together"
        return error(
            "pins-contradict", message, fix, where, f"{found.fault.subject}: {found.fault.error}"
        )
    fault = stuck.faults[0]
    fix = "change the stack's own pins or `python`, or list the module under imports.skip"
    if fault.missing_module and not fault.raised_in:
        fix = f"if {fault.missing_module} is your own code, add its directory to PYTHONPATH "
        fix += "under `env`; otherwise add the package that provides it to packages.pip"
    elif not (fault.callers or fault.provider or fault.definer):
        fix = (
            "no installed package appears in its error, so check the stack's own files and commands"
        )
    message = f"no change of the lock cures {fault.subject} (images tested: {trials.count})"
    return error("repair-failed", message, fix, detail=fault.error)


def _pair_text(versions: Mapping[str, str]) -> str:
    return " and ".join(f"{name}=={version}" for name, version in versions.items())


def _lock_with(trials: Trials, passed: Trial) -> tuple[Lock, list[Finding]]:
    """Resolve every platform with the repairs, and make sure that the tested one still passes."""
    checked = replace(trials.checked, repairs=passed.repairs)
    lock, findings = resolve_stack(
        trials.workspace, checked, trials.licence, trials.start, False, trials.conda
    )
    final = trials.test(checked, lock)
    if final.faults:
        message = "the index changed during the search, and the repaired lock fails"
        raise Fault(*final.findings, error("repair-failed", message, "run it again"))
    return lock, findings


def _repair_findings(checked: CheckedStack, before: Trial, after: Trial) -> Iterator[Finding]:
    known = {row.package for row in checked.facts.providers}
    for repair in after.repairs:
        if repair in before.repairs:
            continue
        detail = f"It cures: {repair.cures}"
        if repair.kind == "pip" and repair.requirement not in known:
            message = f"the lock now has {repair}, a package that is named like the missing module"
            yield warning("repaired", message, "check that it is the one you trust", detail=detail)
        else:
            yield note("repaired", f"the lock now has {repair}", detail=detail)
    for repair in before.repairs:
        if repair not in after.repairs:
            yield note("repair-dropped", f"the repair {repair} is no longer needed")
