"""What this host's Docker and Podman are, and by which ways they can hand out cards."""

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
    name: str
    version: str | None = None
    # Why it cannot be used.
    problem: str | None = None
    runtimes: tuple[str, ...] = ()
    has_gpus_option: bool = False
    has_cdi: bool = False
    is_remote: bool = False


def is_remote_engine(name: str) -> bool:
    address = os.environ.get("DOCKER_HOST" if name == "docker" else "CONTAINER_HOST", "")
    return bool(re.match(r"(ssh|tcp)://(?!localhost\b|127\.)", address))


def probe_engine(name: str) -> Engine | None:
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
    # Failing the daemon's, the client's, which was most likely installed with it.
    version = first_match(_VERSION, str(version or ask(name, "--version").text))
    if name == "podman":
        reads_cdi = bool(version and not is_older(version, "4.1"))
    specs = (path for directory in _CDI_DIRECTORIES for path in on_host(directory).glob("*"))
    has_toolkit = is_remote_engine(name) or "nvidia" in runtimes or any(map(shutil.which, _HOOKS))
    return Engine(
        name,
        version,
        problem,
        runtimes,
        name == "docker" and has_toolkit and bool(version and not is_older(version, "19.3")),
        reads_cdi and any("nvidia.com/gpu" in read_text(path) for path in specs),
        is_remote_engine(name),
    )
