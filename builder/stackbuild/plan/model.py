"""Defines a plan: the steps and the configuration of one image."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stackbuild.accelerators.interface import Installation
from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding
from stackbuild.lockfile.model import SYSTEM_LIBRARIES, PlatformLock, SourceBuild
from stackbuild.packages.prefix import Prefix
from stackbuild.plan.steps import AmendmentStep, Interpreter, Step, TextStep
from stackbuild.platforms import Platform
from stackbuild.stack.model import Stack
from stackbuild.stack.profiles import PROFILES

BASH = ("/bin/bash", "-eo", "pipefail", "-c")
S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class ImageSettings:
    """The settings that a container of the image starts with."""

    env: dict[str, str]
    labels: dict[str, str]
    user: str | None
    workdir: str
    command: tuple[str, ...]

    def as_config(self) -> dict[str, object]:
        """Return the settings as the `config` object of an OCI image configuration."""
        return {
            "Env": [f"{name}={value}" for name, value in self.env.items()],
            "Labels": self.labels,
            "WorkingDir": self.workdir,
            "Cmd": list(self.command),
            **({"User": self.user} if self.user else {}),
        }


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Everything that an engine needs to build the image of one stack for one platform."""

    stack: Stack
    facts: Facts
    directory: Path
    platform: Platform
    lock: PlatformLock
    prefix: Prefix
    steps: tuple[Step, ...]
    settings: ImageSettings
    build_id: str
    # The patterns of the files to leave out, by wheel name.
    omitted: Mapping[str, tuple[str, ...]]
    # The stack's `run` commands, and those that its profile adds.
    commands: tuple[str, ...]
    # The accelerator's installer, whose step is among `steps`.
    installation: Installation | None
    # The steps of the base that source builds run on, if they need more than the image's base.
    compiler_base: tuple[Step, ...]
    # The builds of wheels: those in the lock, and then that of the stack's project.
    builds: tuple[SourceBuild, ...]
    # The amended requirements of wheels. They are part of the last layer.
    amendments: tuple[AmendmentStep, ...]
    # The stack, the lock and the smoke tests. It is the last of `steps`.
    last_layer: TextStep
    # Notes on what the image will not be able to do.
    findings: tuple[Finding, ...]

    @property
    def format(self) -> str:
        """The image's manifest format, which the profile decides."""
        return PROFILES[self.stack.profile].format

    @property
    def interpreter(self) -> Interpreter:
        """The Python that compiles the image's bytecode."""
        libraries = tuple(deb for deb in self.lock.debian.packages if deb.name in SYSTEM_LIBRARIES)
        return Interpreter(self.platform, self.prefix, self.lock.python, libraries)

    def steps_of(self, kind: type[S]) -> list[S]:
        return [step for step in self.steps if isinstance(step, kind)]
