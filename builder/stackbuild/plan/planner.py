"""The plan: the steps and the config of an image. It follows from the stack and its lock alone."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stackbuild import __version__
from stackbuild.accelerators.ascend.config import choose_ascend
from stackbuild.accelerators.ascend.image import Installation, prerequisites
from stackbuild.check.locked import Locked
from stackbuild.check.needs import omitted_paths
from stackbuild.facts.tables import Facts
from stackbuild.fileio import sha256_of_json
from stackbuild.findings import BadInput, error
from stackbuild.lockfile.model import SYSTEM_LIBRARIES, PlatformLock
from stackbuild.oci.entries import ROOT, Owner
from stackbuild.oci.reference import parse_reference
from stackbuild.packages.cuda_links import is_part_of_cuda
from stackbuild.packages.prefix import Prefix
from stackbuild.plan.environment import BASE_PATH, BUILD_ENV, image_env
from stackbuild.plan.grouping import MAX_LAYERS, Group, group_packages
from stackbuild.plan.last_layer import build_record, metadata_files
from stackbuild.plan.source_steps import built_wheels_step
from stackbuild.plan.steps import (
    AmendmentStep,
    FilesStep,
    Interpreter,
    PackagesStep,
    ScriptStep,
    Step,
    TextStep,
)
from stackbuild.plan.system_steps import account_steps, base_steps
from stackbuild.plan.user_files import survey
from stackbuild.platforms import Platform, host_platform, named_platform, parse_platform
from stackbuild.smoke.evidence import BUILD_ID_LABEL
from stackbuild.smoke.in_image import CHIP_LABEL, DEVICE_LABEL
from stackbuild.stack.loader import StackFile
from stackbuild.stack.model import Stack
from stackbuild.stack.profiles import PROFILES
from stackbuild.templating import render

BASH = ("/bin/bash", "-eo", "pipefail", "-c")

S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class ImageSettings:
    env: dict[str, str]
    labels: dict[str, str]
    user: str | None
    workdir: str
    command: tuple[str, ...]

    def as_config(self) -> dict[str, object]:
        return {
            "Env": [f"{name}={value}" for name, value in self.env.items()],
            "Labels": self.labels,
            "WorkingDir": self.workdir,
            "Cmd": list(self.command),
            **({"User": self.user} if self.user else {}),
        }


@dataclass(frozen=True)
class Plan:
    stack: Stack
    facts: Facts
    folder: Path
    platform: Platform
    lock: PlatformLock
    prefix: Prefix
    steps: tuple[Step, ...]
    settings: ImageSettings
    build_id: str
    # For a wheel's name, the patterns of its files that stay out.
    omitted: Mapping[str, tuple[str, ...]]
    # The stack's own, and what its profile adds.
    commands: tuple[str, ...]

    @property
    def format(self) -> str:
        return PROFILES[self.stack.profile].format

    @property
    def interpreter(self) -> Interpreter:
        libraries = tuple(deb for deb in self.lock.debian.packages if deb.name in SYSTEM_LIBRARIES)
        return Interpreter(self.platform, self.prefix, self.lock.python, libraries)

    def steps_of(self, kind: type[S]) -> list[S]:
        return [step for step in self.steps if isinstance(step, kind)]


def choose_platforms(locked: Locked, wanted: str | None) -> list[Platform]:
    """By default the host's platform if the stack lists it, else its first."""
    file = locked.checked.file
    listed = [parse_platform(name) for name in file.stack.platforms or locked.lock.platforms]
    if wanted is None:
        return [host_platform() if host_platform() in listed else listed[0]]
    if wanted.lower() == "all":
        return listed
    chosen = [named_platform(name) for name in wanted.split(",")]
    for platform in chosen:
        if platform not in listed:
            message = f"the stack is for {', '.join(map(str, listed))}, not for {platform}"
            fix = f"set `platforms: [{', '.join(map(str, [*listed, platform]))}]`"
            raise BadInput(error("unknown-platform", message, fix, file.where("platforms")))
    return list(dict.fromkeys(chosen))


def make_plan(locked: Locked, platform: Platform) -> Plan:
    file, facts = locked.checked.file, locked.checked.facts
    stack, lock = file.stack, locked.lock.platforms[str(platform)]
    profile, account = PROFILES[stack.profile], stack.account
    prefix = Prefix(stack.python_series, _owner(stack) if profile.user else ROOT, stack.bytecode)
    env = image_env(stack, facts, lock, platform)
    workdir = (stack.workdir or (account.home if account else "/")).rstrip("/") or "/"
    if stack.cuda and not lock.cuda:
        raise _incomplete(locked, "the lock names no CUDA")
    cuda = lock.cuda.version if lock.cuda else None
    omitted = omitted_paths(stack, facts, lock.wheel_versions, lock.conda, cuda)

    # One step for one group, whether the image or a source build asks for it.
    @functools.cache
    def packages(group: Group) -> PackagesStep:
        linked = frozenset(filter(is_part_of_cuda, group) if cuda else ())
        return PackagesStep(_title(group), (), group, prefix, lock.python, omitted, linked)

    base = base_steps(stack, lock)
    system = (*base, *account_steps(stack, lock, workdir, base))
    files = _files_steps(file, system, prefix)
    # A base image's layers count as one, so that its packages lie in the layers that others have.
    others = (
        len(system)
        - len(base)
        + 1
        + len(files)
        + bool(stack.run)
        + bool(stack.ascend)
        + bool(lock.sources)
    )
    conda, wheels = group_packages(lock.conda, lock.wheels, MAX_LAYERS - others - 1)
    steps = (*system, *map(packages, conda))
    if stack.ascend:
        below = (*steps, packages(prerequisites(facts, lock.wheels)))
        steps += (_cann_step(locked, lock, below, prefix),)
    steps += tuple(map(packages, wheels))
    if lock.sources:
        compilers = lock.toolchain and lock.toolchain.debian
        python = (
            *(base_steps(stack, lock, compilers) if compilers else base),
            *map(packages, conda),
        )
        steps += (
            built_wheels_step(locked.checked, lock, platform, prefix, omitted, python, packages),
        )
    steps += files
    amendments = _amendment_steps(lock, prefix, omitted)
    commands = _commands(stack)
    if commands:
        script = render(
            "scripts/run.sh", run=commands, env={**BUILD_ENV, **env}, workdir=workdir, bash=BASH
        )
        fix = "mend the command; it runs as root, with no network"
        places = tuple(file.where("run", index) for index in range(len(commands)))
        title, tools = "the stack's commands", lock.debian.tools
        below = (*steps, *amendments)
        steps += (ScriptStep(title, below, "run", script, tools, fix, places=places),)

    metadata = metadata_files(stack, facts, locked.lock, platform, env)
    identities = [step.identity() for step in steps]
    build_id = sha256_of_json([__version__, str(platform), identities, metadata])
    metadata |= build_record(stack, facts, platform, build_id)
    steps += (TextStep("stack, lock and smoke tests", amendments, metadata),)
    # Numbers unless the platform asks for a name: Kubernetes cannot tell that a name is not root.
    user = (account.name if profile.user else f"{account.uid}:{account.gid}") if account else None
    labels = _labels(stack, facts, lock, build_id)
    settings = ImageSettings(env, labels, user, workdir, stack.command or ("/bin/bash",))
    return Plan(
        stack,
        facts,
        file.folder,
        platform,
        lock,
        prefix,
        steps,
        settings,
        build_id,
        omitted,
        commands,
    )


def _incomplete(locked: Locked, message: str) -> BadInput:
    fix = "delete it, and run `stackbuild lock`"
    return BadInput(error("bad-lock", message, fix, str(locked.path)))


def _amendment_steps(
    lock: PlatformLock, prefix: Prefix, omitted: Mapping[str, tuple[str, ...]]
) -> tuple[Step, ...]:
    wheels = tuple(wheel for wheel in lock.wheels if wheel.name in lock.amended_wheels)
    if not lock.cuda or not wheels:
        return ()
    versions = {override.package: override.version for override in lock.cuda.overrides}
    title = "amended requirements"
    return (AmendmentStep(title, (), wheels, prefix, lock.python, omitted, frozenset(), versions),)


def _owner(stack: Stack) -> Owner:
    return (stack.account.uid, stack.account.gid) if stack.account else ROOT


def _commands(stack: Stack) -> tuple[str, ...]:
    reserved = PROFILES[stack.profile].reserved
    if not stack.run or not reserved:
        return stack.run
    complaint = f"{stack.profile} hides what is under {reserved}"
    return (
        *stack.run,
        f"! ls -A {reserved} 2>/dev/null | grep . || {{ echo {complaint}; exit 1; }}",
    )


def _cann_step(locked: Locked, lock: PlatformLock, below: tuple[Step, ...], prefix: Prefix) -> Step:
    stack = locked.checked.file.stack
    choice = choose_ascend(stack, locked.checked.facts)
    if not choice or not lock.cann_version:
        raise _incomplete(locked, "the lock names no CANN installer")
    installation = Installation(
        choice,
        lock.cann or (),
        prefix.owner,
        needs_te=stack.framework.name == "mindspore",
        is_mismatch_waived="cann-not-as-pinned" in stack.waive,
    )
    script = render(
        "scripts/install-cann.sh", version=choice.cann, path=BASE_PATH, build_env=BUILD_ENV
    )
    fix = "the log shows how far the installation came"
    return ScriptStep(
        f"CANN {choice.cann}",
        below,
        "cann",
        script,
        lock.debian.tools,
        fix,
        installation.inputs(),
        lock.cann or (),
    )


def _files_steps(file: StackFile, system: tuple[Step, ...], prefix: Prefix) -> tuple[Step, ...]:
    copies = tuple(
        survey(copy, file.folder, file.where("files", index))
        for index, copy in enumerate(file.stack.files)
    )
    owner = _owner(file.stack)
    return (FilesStep("the stack's files", system, copies, owner, prefix),) if copies else ()


def _title(group: Group) -> str:
    first, *others = sorted(group, key=lambda file: (file.name != "python", -(file.size or 0)))
    return f"{first.name} {first.version}" + (f" and {len(others)} more" if others else "")


def _labels(stack: Stack, facts: Facts, lock: PlatformLock, build_id: str) -> dict[str, str]:
    ascend = choose_ascend(stack, facts)
    labels = {
        "org.opencontainers.image.title": stack.name,
        "org.opencontainers.image.description": " ".join(stack.description.split()),
        "org.opencontainers.image.base.name": str(parse_reference(lock.base.image))
        if lock.base
        else "",
        "org.opencontainers.image.base.digest": lock.base.digest if lock.base else "",
        BUILD_ID_LABEL: build_id,
        "stackbuild.framework": f"{stack.framework.name} {stack.framework.version}",
        DEVICE_LABEL: stack.device,
        CHIP_LABEL: ascend.chip if ascend else "",
        "stackbuild.cann": lock.cann_version or "",
        **{f"stackbuild.{key}": getattr(lock.cuda, key, "") for key in ("cudnn", "nccl")},
        "stackbuild.cuda": lock.cuda.version if lock.cuda else "",
        "stackbuild.version": __version__,
        **{f"stackbuild.waive.{code}": reason for code, reason in sorted(stack.waive.items())},
    }
    return {name: value for name, value in labels.items() if value}
