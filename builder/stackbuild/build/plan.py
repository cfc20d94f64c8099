"""The plan: the steps and the config of an image. It follows from the stack and its lock alone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stackbuild import __version__
from stackbuild.build.grouping import MAX_LAYERS, Group, group_packages
from stackbuild.build.metadata import build_record, metadata_files
from stackbuild.build.steps import BaseStep, FilesStep, PackagesStep, ScriptStep, Step, TextStep
from stackbuild.build.templating import render
from stackbuild.build.user_files import survey
from stackbuild.fileio import sha256_of_json
from stackbuild.findings import BadInput, error
from stackbuild.lock.locker import Locked
from stackbuild.lock.lockfile import PlatformLock
from stackbuild.oci.entries import ROOT
from stackbuild.oci.layer import EPOCH
from stackbuild.packages.prefix import PREFIX, Prefix
from stackbuild.platforms import Platform, host_platform, parse_platform
from stackbuild.stack.loader import StackFile
from stackbuild.stack.model import Stack

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Set while a stack's commands run, so that what they make repeats. The image does not keep them.
BUILD_ENV = {"SOURCE_DATE_EPOCH": str(EPOCH), "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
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
    folder: Path
    platform: Platform
    lock: PlatformLock
    prefix: Prefix
    steps: tuple[Step, ...]
    settings: ImageSettings
    build_id: str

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


def named_platform(name: str) -> Platform:
    try:
        return parse_platform(name)
    except ValueError as cause:
        fix = "use linux/amd64 or linux/arm64"
        raise BadInput(error("unknown-platform", str(cause), fix, "--platform")) from cause


def make_plan(locked: Locked, platform: Platform) -> Plan:
    file, facts = locked.checked.file, locked.checked.facts
    stack, lock = file.stack, locked.lock.platforms[str(platform)]
    prefix = Prefix(stack.python_series)
    env = {"PATH": f"/{PREFIX}/bin:{SYSTEM_PATH}", "LANG": "C.UTF-8"}
    env.update(sorted(stack.env.items()))
    workdir = (stack.workdir or (stack.user.home if stack.user else "/")).rstrip("/") or "/"

    system = _system_steps(stack, lock, workdir)
    files = _files_steps(file, system, prefix)
    room = MAX_LAYERS - len(system) - len(files) - bool(stack.run) - 1
    conda, wheels = group_packages(lock.conda, lock.wheels, room)
    packages = [PackagesStep(_title(g), (), g, prefix, lock.python) for g in (*conda, *wheels)]
    steps = (*system, *packages, *files)
    if stack.run:
        variables = {**BUILD_ENV, **env}
        script = render("scripts/run.sh", run=stack.run, env=variables, workdir=workdir, bash=BASH)
        fix = f"mend it at {file.where('run')}; commands run as root, with no network"
        steps += (ScriptStep("the stack's commands", steps, "run", script, lock.debian.tools, fix),)

    metadata = metadata_files(stack, facts, locked.lock, platform, env)
    identities = [step.identity() for step in steps]
    build_id = sha256_of_json([__version__, str(platform), identities, metadata])
    metadata |= build_record(stack, platform, build_id)
    steps += (TextStep("stack, lock and smoke tests", (), metadata),)
    settings = ImageSettings(
        env,
        _labels(stack, build_id),
        # Numbers, since Kubernetes cannot tell from a name that it is not root's.
        f"{stack.user.uid}:{stack.user.gid}" if stack.user else None,
        workdir,
        stack.command or ("/bin/bash",),
    )
    return Plan(stack, file.folder, platform, lock, prefix, steps, settings, build_id)


def _system_steps(stack: Stack, lock: PlatformLock, workdir: str) -> tuple[Step, ...]:
    stages = sorted({deb.stage for deb in lock.debian.packages} - {0})
    script = render("scripts/configure-debian.sh", stages=stages, epoch=EPOCH)
    base = BaseStep(stack.base, (), lock.debian, script)
    if not stack.user and workdir == "/":
        return (base,)
    script = render("scripts/account.sh", user=stack.user, workdir=workdir, epoch=EPOCH)
    title = "user and working directory"
    fix = "choose another `user` or `workdir`"
    return base, ScriptStep(title, (base,), "account", script, lock.debian.tools, fix)


def _files_steps(file: StackFile, system: tuple[Step, ...], prefix: Prefix) -> tuple[Step, ...]:
    user = file.stack.user
    copies = tuple(
        survey(copy, file.folder, file.where("files", index))
        for index, copy in enumerate(file.stack.files)
    )
    owner = (user.uid, user.gid) if user else ROOT
    return (FilesStep("the stack's files", system, copies, owner, prefix),) if copies else ()


def _title(group: Group) -> str:
    first, *others = sorted(group, key=lambda file: (file.name != "python", -(file.size or 0)))
    return f"{first.name} {first.version}" + (f" and {len(others)} more" if others else "")


def _labels(stack: Stack, build_id: str) -> dict[str, str]:
    labels = {
        "org.opencontainers.image.title": stack.name,
        "org.opencontainers.image.description": " ".join(stack.description.split()),
        "stackbuild.build-id": build_id,
        "stackbuild.framework": f"{stack.framework.name} {stack.framework.version}",
        "stackbuild.version": __version__,
    }
    return {name: value for name, value in labels.items() if value}
