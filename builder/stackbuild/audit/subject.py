"""Describes what is audited, and what is expected of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from stackbuild.audit.files import Files
from stackbuild.audit.python_env import PythonEnv
from stackbuild.facts.gpus import Gpu
from stackbuild.facts.linking import Library, matches
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts


@dataclass(frozen=True)
class Subject:
    """The image or environment to audit."""

    files: Files
    python: PythonEnv
    env: Mapping[str, str]
    workdir: str
    machine: str
    facts: Facts
    # The environment's directory on this host; None for an image.
    prefix: str | None = None
    device: str = "cpu"
    # The framework that the image was built for, if stackbuild built it.
    framework: str | None = None
    # The GPUs that it must run on.
    gpus: tuple[Gpu, ...] = ()
    # The versions of `cuda`, `cudnn` and `nccl` in its lock.
    pins: Mapping[str, str] = field(default_factory=dict)

    def library(self, name: str) -> Library | None:
        """Return the compatibility data for the library called `name`, if there is any."""
        return self.facts.library(name)

    def role_of(self, relative: str) -> str | None:
        """Return a module's role in the compatibility data, such as "optional", if any."""
        return next((row.role for row in self.facts.modules if matches(relative, row.paths)), None)

    def has(self, distributions: tuple[str, ...], versions: str) -> bool:
        """Return whether one of `distributions` is installed in the range `versions`.

        An empty range always matches, even if none of them is installed.
        """
        known = self.python.distributions
        found = [known[name][0] for name in distributions if name in known]
        return not versions or any(within(version, versions) for version in found)

    def is_in_cann(self, path: str) -> bool:
        homes = (self.env.get(name) for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"))
        return "/Ascend/" in path or any(home and path.startswith(f"{home}/") for home in homes)
