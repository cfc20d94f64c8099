"""Chooses where commands run: the sandbox if it works here, else Docker, else Podman."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from stackbuild.findings import Unavailable, error
from stackbuild.platforms import Platform, host_platform
from stackbuild.run.bubblewrap import find_bubblewrap
from stackbuild.run.container import Container
from stackbuild.run.probe import obstacle, private_emulation
from stackbuild.run.runtime import Runtime
from stackbuild.run.sandbox import Sandbox
from stackbuild.store.workspace import Workspace

NO_BWRAP = "bwrap is not installed"
_NO_RUNTIME_FIX = (
    "allow user namespaces (Ubuntu 24.04: `sudo sysctl "
    "kernel.apparmor_restrict_unprivileged_userns=0`; others: `sudo sysctl "
    "user.max_user_namespaces=15000`), or install Docker or Podman and let this user run it"
)


def choose_runtime(workspace: Workspace, platform: Platform, name: str | None = None) -> Runtime:
    """A runtime that was seen to run a program for `platform`."""
    name = name or workspace.settings.runtime
    names = ("sandbox", "docker", "podman") if name == "auto" else (name,)
    obstacles: dict[str, str] = {}
    tried = []
    for runtime in _candidates(workspace, platform, names, obstacles):
        reason = obstacle(workspace, runtime, platform)
        if reason is None:
            return runtime
        obstacles[runtime.name] = reason
        tried.append(runtime)
    host = host_platform()
    if platform != host and any(obstacle(workspace, runtime, host) is None for runtime in tried):
        message = f"this {host} host cannot run programs for {platform} without qemu"
        fix = (
            "install it (`sudo apt-get install qemu-user-static`, which also registers it), "
            f"or use a {platform} host"
        )
        raise Unavailable(error("no-emulator", message, fix))
    detail = "\n".join(f"{runtime}: {obstacles[runtime]}" for runtime in names)
    message = "there is no sandbox or container engine to run commands in"
    raise Unavailable(error("no-runtime", message, _NO_RUNTIME_FIX, detail=detail))


def _candidates(
    workspace: Workspace, platform: Platform, names: tuple[str, ...], obstacles: dict[str, str]
) -> Iterator[Runtime]:
    for name in names:
        if name != "sandbox":
            obstacles[name] = "not installed"
            if shutil.which(name):
                yield Container(workspace, name)
            continue
        try:
            bwrap = find_bubblewrap(workspace)
        except Unavailable as failure:
            obstacles[name] = f"{NO_BWRAP}, and {failure.findings[0].message}"
            continue
        yield Sandbox(workspace, bwrap)
        if platform != host_platform() and (setup := private_emulation(platform)):
            yield Sandbox(workspace, bwrap, setup)
