"""Probes this host's Docker and Podman, and the methods by which they can attach devices."""

from __future__ import annotations

import json
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass

from stackbuild.host.probing import ask, first_match, on_host, read_text
from stackbuild.versions import is_older

_CDI_DIRECTORIES = ("/etc/cdi", "/var/run/cdi")
_HOOKS = ("nvidia-container-runtime-hook", "nvidia-container-toolkit")
_VERSION = r"(\d+\.\d+(?:\.\d+)?)"


@dataclass(frozen=True)
class Engine:
    """A container engine that is installed on a host."""

    # "docker" or "podman".
    name: str
    # The daemon's version, or the client's if the daemon is unreachable.
    version: str | None = None
    # The reason why the engine cannot be used, or None if it works.
    problem: str | None = None
    # The names of its container runtimes, such as "nvidia" or "ascend".
    runtimes: tuple[str, ...] = ()
    # Whether it can attach NVIDIA GPUs with `--gpus`.
    has_gpus_option: bool = False
    # Whether it can attach NVIDIA GPUs through the Container Device Interface (CDI).
    has_cdi: bool = False
    # Whether DOCKER_HOST or CONTAINER_HOST points it to another machine.
    is_remote: bool = False


def is_remote_engine(name: str) -> bool:
    """Return whether DOCKER_HOST or CONTAINER_HOST points this engine to another machine."""
    address = os.environ.get("DOCKER_HOST" if name == "docker" else "CONTAINER_HOST", "")
    return bool(re.match(r"(ssh|tcp)://(?!localhost\b|127\.)", address))


def probe_engine(name: str) -> Engine | None:
    """Probe "docker" or "podman". Returns None if it is not installed."""
    if not shutil.which(name):
        return None
    reply = ask(name, "info", "--format", "{{json .}}" if name == "docker" else "json")
    version, runtimes, reads_cdi = None, (), False
    problem = None if reply.succeeded else reply.text
    with suppress(ValueError, AttributeError, TypeError):
        info = json.loads(reply.text)
        version = info.get("ServerVersion") or info.get("version", {}).get("Version")
        runtimes, reads_cdi = (
            tuple(sorted(info.get("Runtimes") or ())),
            bool(info.get("CDISpecDirs")),
        )
        problem = "; ".join(info.get("ServerErrors") or ()) or None
    # Fall back to the client's version if the daemon is unreachable. The two usually match.
    version = first_match(_VERSION, str(version or ask(name, "--version").text))
    if name == "podman":
        reads_cdi = bool(version and not is_older(version, "4.1"))
    specs = (path for directory in _CDI_DIRECTORIES for path in on_host(directory).glob("*"))
    has_toolkit = is_remote_engine(name) or "nvidia" in runtimes or any(map(shutil.which, _HOOKS))
    knows_gpus_option = bool(version and not is_older(version, "19.3"))
    return Engine(
        name=name,
        version=version,
        problem=problem,
        runtimes=runtimes,
        has_gpus_option=name == "docker" and has_toolkit and knows_gpus_option,
        has_cdi=reads_cdi and any("nvidia.com/gpu" in read_text(path) for path in specs),
        is_remote=is_remote_engine(name),
    )
