"""Turns the stack's entrypoint, ports and health check into the settings of its containers."""

from __future__ import annotations

from stackbuild.images.metadata import SMOKE_COMMAND
from stackbuild.stack.model import Stack
from stackbuild.templating import render

_LAUNCHER = "/usr/local/bin/stackbuild-entrypoint"


def entrypoint_of(stack: Stack) -> tuple[str, ...]:
    """Return the image's entrypoint: the stack's own, behind a launcher.

    The launcher skips it for `docker run IMAGE stackbuild-smoke`.
    """
    return (_LAUNCHER, *stack.entrypoint) if stack.entrypoint else ()


def command_of(stack: Stack) -> tuple[str, ...]:
    """Return the image's default command, or the default arguments of its entrypoint."""
    return stack.command or (() if stack.entrypoint else ("/bin/bash",))


def launcher_files(stack: Stack) -> dict[str, str]:
    """Return the entrypoint's launcher by its path, if the stack has an entrypoint."""
    if not stack.entrypoint:
        return {}
    script = render("scripts/entrypoint.sh", words=len(stack.entrypoint), smoke=SMOKE_COMMAND)
    return {_LAUNCHER[1:]: script}


def service_record(stack: Stack, workdir: str) -> dict[str, object]:
    """Return the keys of build.json that let the smoke tests start the service, if there is one."""
    if not stack.healthcheck:
        return {}
    service = {
        "command": [*stack.entrypoint, *command_of(stack)],
        "workdir": workdir,
        "ports": stack.ports,
        "healthcheck": stack.healthcheck.model_dump(mode="json"),
        "stop_signal": stack.stop_signal or "SIGTERM",
    }
    return {"service": service}
