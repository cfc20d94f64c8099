"""`matrix`: the jobs of a CI run. Which images to build, on which runners, and which to publish."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stackbuild.arguments import as_paths, as_tuple
from stackbuild.check.checked import CheckedStack, check_all
from stackbuild.check.locked import LockedStack
from stackbuild.ci.changes import Input, NoHistory, changed_since, stack_inputs
from stackbuild.ci.event import Event, Origin
from stackbuild.ci.runners import Runners, parse_runners
from stackbuild.ci.selection import select_stacks
from stackbuild.fileio import sha256_of_json
from stackbuild.findings import BadInput, Fault, Finding, error, note
from stackbuild.oci.reference import (
    DOCKER_HUB,
    BadReference,
    Reference,
    checked_tag,
    parse_reference,
)
from stackbuild.plan.planner import choose_platforms
from stackbuild.platforms import Platform, parse_platform
from stackbuild.resolve.locker import load_lock
from stackbuild.settings import Settings
from stackbuild.stack.discovery import is_shipped
from stackbuild.workspace import open_workspace

# GitHub's limit for one matrix.
MAX_JOBS = 256
# Sites for sharing images. Whether one repository there is private cannot be seen from its name.
PUBLIC_REGISTRIES = (DOCKER_HUB, "ghcr.io", "quay.io", "public.ecr.aws", "registry.gitlab.com")


@dataclass(frozen=True)
class Job:
    """One platform of one stack."""

    name: str
    # As another checkout of the repository finds it.
    stack: str
    platform: str
    # What it is tested on: the stack's own device, or else the CPU.
    device: str
    on_device: bool
    runner: tuple[str, ...]
    # The changed file that it is built for; empty when every stack is built.
    changed: str
    # Where it is published; or None, and the reason.
    repository: str | None
    reason: str

    @property
    def artifact(self) -> str:
        """Names what a stack's jobs hand on, also where one run publishes it to two registries."""
        return f"{self.name}@{sha256_of_json(self.repository)[:8]}"


@dataclass(frozen=True)
class Promotion:
    """Joins and tags a stack's images, once all of `platforms` are pushed."""

    name: str
    repository: str
    platforms: tuple[str, ...]
    tags: tuple[str, ...]
    runner: tuple[str, ...]
    artifact: str


@dataclass(frozen=True)
class Matrix:
    jobs: tuple[Job, ...]
    promotions: tuple[Promotion, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class _Policy:
    origin: Origin
    runners: Runners
    registry: str | None
    allow_public_ascend: bool

    def job(self, locked: LockedStack, platform: Platform, changed: str) -> Job:
        file, stack = locked.checked.file, locked.checked.stack
        device, labels = self.runners.choose(stack.device, platform)
        target = _repository(self.registry, stack.name) if self.registry else None
        has_cann = bool(locked.lock.platforms[str(platform)].cann_version)
        is_public = target and target.registry.partition(":")[0] in PUBLIC_REGISTRIES
        is_forbidden = has_cann and is_public and not self.allow_public_ascend
        obstacles = {
            "the run is a fork's, or its event is not trusted": self.origin == "fork",
            "the run is a pull request's": self.origin == "pull-request",
            "no registry is named": not target,
            "Huawei's licence forbids passing CANN on, and the registry is public": is_forbidden,
            f"there is no runner for {stack.device}/{platform.arch}": device != stack.device,
        }
        reason = next((text for text, holds in obstacles.items() if holds), "")
        return Job(
            name=stack.name,
            stack=file.path.stem if is_shipped(file.path) else os.path.relpath(file.path),
            platform=str(platform),
            device=device,
            on_device=device == stack.device,
            runner=labels,
            changed=changed,
            repository=target.name if target and not reason else None,
            reason=reason,
        )


def plan_matrix(
    *stacks: str | Path,
    event: Event | None = None,
    watch: str | Path | Sequence[str | Path] = (),
    registry: str | None = None,
    runners: str | Sequence[str] = (),
    allow_public_ascend: bool = False,
    accept_eula: bool = False,
    settings: Settings | None = None,
) -> Matrix:
    """Checks every stack and its lock, and plans those that changed. Needs no network.

    A change under `watch` changes every stack. Each of `runners` is DEVICE[/ARCH]=LABELS.
    """
    event = event or Event()
    own_runners, tags = parse_runners(as_tuple(runners)), _checked_tags(event.tags)
    if registry:
        # Also where nothing has changed, so that the fault shows in the commit that made it.
        _repository(registry, "name")
    # A stack runs commands of its own, and a stranger's must stay off the user's machines.
    usable = Runners({}) if event.origin == "fork" else own_runners
    policy = _Policy(event.origin, usable, registry, allow_public_ascend)
    report = check_all(select_stacks(stacks)).or_raise()
    findings = list(report.findings)
    _require_distinct_names(report.stacks)
    all_locked = _current_locks(report.stacks, settings, findings)
    changed = _changes(event.since, findings)
    watched = [Input(path) for path in (*as_paths(watch), *as_paths(event.watched))]

    jobs: list[Job] = []
    for locked in all_locked:
        file = locked.checked.file
        inputs = (*stack_inputs(file, locked.lock), *watched)
        cause = next((path for one in inputs for path in one.touched_by(changed or ())), None)
        if changed is not None and not cause:
            continue
        if not accept_eula and any(part.cann for part in locked.lock.platforms.values()):
            message = "it is not built: it installs CANN, and Huawei's licence is not accepted"
            fix = "read it; then pass --accept-eula, or set the workflow's input accept-eula"
            findings.append(note("left-out", message, fix, str(file.path)))
            continue
        shown = os.path.relpath(cause) if cause else ""
        jobs += [policy.job(locked, one, shown) for one in choose_platforms(locked, "all")]
    _require_room(jobs)
    return Matrix(tuple(jobs), _promotions(jobs, tags, usable), tuple(findings))


def _repository(prefix: str, name: str) -> Reference:
    try:
        # GitHub's owners may have capitals, and registries take none.
        return parse_reference(f"{prefix.lower().rstrip('/')}/{name}")
    except BadReference as cause:
        fix = "write what goes before a stack's name, such as registry.example.com/team"
        raise BadInput(
            error("usage", "it cannot begin an image's name", fix, "--registry")
        ) from cause


def _checked_tags(tags: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(map(checked_tag, tags)))
    except BadReference as cause:
        raise BadInput(error("usage", str(cause), cause.fix, "--tag")) from cause


def _require_distinct_names(stacks: Sequence[CheckedStack]) -> None:
    seen: dict[str, Path] = {}
    for file in (checked.file for checked in stacks):
        if (other := seen.setdefault(file.stack.name, file.path)) != file.path:
            message = f"{other} has the name {file.stack.name} too"
            raise BadInput(error("usage", message, "give each its own `name`", str(file.path)))


def _current_locks(
    stacks: Sequence[CheckedStack], settings: Settings | None, findings: list[Finding]
) -> list[LockedStack]:
    all_locked, faults = [], list[Finding]()
    with open_workspace(settings, offline=True) as workspace:
        for checked in stacks:
            try:
                all_locked.append(load_lock(workspace, checked))
            except Fault as failure:
                needs_account = checked.accelerator.needs_vendor_account
                if needs_account and not checked.file.lock_path.exists():
                    message = "it is not built: it has no lock, and its CANN needs a login"
                    fix = "lock it with your copy of the installer, and commit the lock"
                    findings.append(note("left-out", message, fix, str(checked.file.path)))
                else:
                    faults += failure.findings
    if faults:
        raise Fault(*faults)
    return all_locked


def _changes(since: str | None, findings: list[Finding]) -> list[Path] | None:
    """None stands for everything. A new branch's first push comes after a revision of zeros."""
    if not since or not since.strip("0"):
        return None
    try:
        return changed_since(since)
    except NoHistory as failure:
        fix = "fetch the whole history; after a forced push, this is to be expected"
        findings.append(note("no-history", f"every stack counts as changed: {failure}", fix))
        return None


def _require_room(jobs: Sequence[Job]) -> None:
    # Jobs that publish have a matrix of their own, since only they get a token that can write.
    most = max(Counter(job.repository is None for job in jobs).values(), default=0)
    if most > MAX_JOBS:
        message = f"a matrix would have {most} jobs, and GitHub takes {MAX_JOBS}"
        fix = "call the workflow several times, each with some of the stacks"
        raise BadInput(error("too-many-jobs", message, fix))


def _promotions(
    jobs: Sequence[Job], tags: tuple[str, ...], runners: Runners
) -> tuple[Promotion, ...]:
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        if job.repository:
            groups.setdefault(job.repository, []).append(job)
    return tuple(
        Promotion(
            first.name,
            repository,
            tuple(job.platform for job in (first, *rest)),
            tags,
            runners.choose("cpu", parse_platform(first.platform))[1],
            first.artifact,
        )
        for repository, (first, *rest) in groups.items()
    )
