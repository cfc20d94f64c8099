"""The `matrix` command: plans which images a CI run builds and publishes, and on which runners."""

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
# Every repository on these sites counts as public, since a name does not show that it is private.
PUBLIC_REGISTRIES = (DOCKER_HUB, "ghcr.io", "quay.io", "public.ecr.aws", "registry.gitlab.com")


@dataclass(frozen=True)
class Job:
    """A CI job that builds and tests one stack for one platform, and may publish it."""

    # The stack's name.
    name: str
    # The STACK argument that finds the stack in any checkout of the repository.
    stack: str
    platform: str
    # The device to test on: the stack's own if a runner has it, or else the CPU.
    device: str
    # Whether `device` is the stack's own device.
    on_device: bool
    # The labels of the runner.
    runner: tuple[str, ...]
    # The changed file that caused this job. It is empty if every stack is built.
    changed: str
    # The repository to publish to, or None if the image is not published.
    repository: str | None
    # Why the image is not published. It is empty if it is published.
    reason: str

    @property
    def artifact(self) -> str:
        """The name of the CI artifact that passes this stack's results on to its promotion.

        It includes a hash of the repository, since one run may publish a stack to two registries.
        """
        return f"{self.name}@{sha256_of_json(self.repository)[:8]}"


@dataclass(frozen=True)
class Promotion:
    """A CI job that joins a stack's pushed images in one manifest list, and tags it."""

    # The stack's name.
    name: str
    repository: str
    # The platforms whose images must have been pushed.
    platforms: tuple[str, ...]
    tags: tuple[str, ...]
    # The labels of the runner.
    runner: tuple[str, ...]
    # The `artifact` of the jobs that push the images.
    artifact: str


@dataclass(frozen=True)
class Matrix:
    """The jobs of a CI run."""

    # One job for each platform of each stack that changed.
    jobs: tuple[Job, ...]
    # One promotion for each stack that is published.
    promotions: tuple[Promotion, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class _Policy:
    """Decides where each job runs, and whether it publishes its image."""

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
        reasons = {
            "the run is from a fork, or its event is not trusted": self.origin == "fork",
            "the run is for a pull request": self.origin == "pull-request",
            "no registry was given": not target,
            "Huawei's licence forbids sharing CANN, and the registry is public": is_forbidden,
            f"there is no runner for {stack.device}/{platform.arch}": device != stack.device,
        }
        reason = next((text for text, holds in reasons.items() if holds), "")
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
    """Check the stacks and their locks, and plan CI jobs for those that changed.

    By default, it takes the stacks under ./stacks. It needs no network.

    - `event` says what started the run, which revision to compare with, and which tags to publish.
      By default, every stack counts as changed, and the tag is "latest".
    - `watch` names paths in which any change rebuilds every stack.
    - `registry` is the prefix under which each stack is published, as PREFIX/NAME. Without it,
      nothing is published.
    - `runners` lists your own runners, each as DEVICE[/ARCH]=LABELS. A run from a fork never uses
      them.
    - `allow_public_ascend` allows images that contain CANN to be published to a public registry.
    - `accept_eula` accepts Huawei's licence. Without it, stacks that install CANN are skipped.

    Raises `Fault` if a stack's pins do not fit together, or its lock is missing or outdated. Raises
    `BadInput` if two stacks have the same name, or there are more jobs than GitHub allows.
    """
    event = event or Event()
    own_runners, tags = parse_runners(as_tuple(runners)), _checked_tags(event.tags)
    if registry:
        # Validate it even if nothing has changed, so that the commit with the mistake fails.
        _repository(registry, "name")
    # A stack can run any command, so a fork's stacks must not run on the user's own runners.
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
            message = (
                "this stack is skipped: it installs CANN, but Huawei's licence is not accepted"
            )
            fix = "read the licence; then pass --accept-eula, or set the workflow input accept-eula"
            findings.append(note("left-out", message, fix, str(file.path)))
            continue
        shown = os.path.relpath(cause) if cause else ""
        jobs += [policy.job(locked, one, shown) for one in choose_platforms(locked, "all")]
    _check_job_limit(jobs)
    return Matrix(tuple(jobs), _promotions(jobs, tags, usable), tuple(findings))


def _repository(prefix: str, name: str) -> Reference:
    try:
        # A GitHub owner's name may have capital letters, but a repository in a registry may not.
        return parse_reference(f"{prefix.lower().rstrip('/')}/{name}")
    except BadReference as cause:
        fix = "write the part before the stack's name, such as registry.example.com/team"
        raise BadInput(
            error("usage", "it is not a valid prefix for an image name", fix, "--registry")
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
            message = f"{other} also has the name {file.stack.name}"
            raise BadInput(
                error("usage", message, "give each stack its own `name`", str(file.path))
            )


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
                    message = (
                        "this stack is skipped: it has no lock, "
                        "and downloading its CANN needs a Huawei account"
                    )
                    fix = "lock it with your copy of the installer, and commit the lock"
                    findings.append(note("left-out", message, fix, str(checked.file.path)))
                else:
                    faults += failure.findings
    if faults:
        raise Fault(*faults)
    return all_locked


def _changes(since: str | None, findings: list[Finding]) -> list[Path] | None:
    """Return the files that changed since a revision, or None if everything counts as changed."""
    # For the first push of a new branch, GitHub gives a revision of all zeros.
    if not since or not since.strip("0"):
        return None
    try:
        return changed_since(since)
    except NoHistory as failure:
        fix = "fetch the whole history; after a force push, this is expected"
        findings.append(note("no-history", f"every stack counts as changed: {failure}", fix))
        return None


def _check_job_limit(jobs: Sequence[Job]) -> None:
    # Jobs that publish have a matrix of their own, since only they get a token that can write.
    most = max(Counter(job.repository is None for job in jobs).values(), default=0)
    if most > MAX_JOBS:
        message = f"a matrix would have {most} jobs, but GitHub allows only {MAX_JOBS}"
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
            name=first.name,
            repository=repository,
            platforms=tuple(job.platform for job in (first, *rest)),
            tags=tags,
            runner=runners.choose("cpu", parse_platform(first.platform))[1],
            artifact=first.artifact,
        )
        for repository, (first, *rest) in groups.items()
    )
