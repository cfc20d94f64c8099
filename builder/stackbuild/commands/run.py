"""The `run` command: runs a program in an image, or prints the command for a server."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from stackbuild.accelerators.access import Hardware, grant_for
from stackbuild.bundle.reader import opened_stack
from stackbuild.check.checked import check_stack
from stackbuild.findings import BadInput, error
from stackbuild.host.engines import Engine
from stackbuild.lookup.images import find_image, find_remote, is_remote, is_stack
from stackbuild.progress import Progress
from stackbuild.runtime.container import engine_options
from stackbuild.runtime.interface import Volume
from stackbuild.settings import Settings
from stackbuild.smoke.in_image import device_of, run_command
from stackbuild.workspace import open_workspace


def run_in_image(
    image: str | Path,
    command: Sequence[str] = (),
    *,
    env: Mapping[str, str] | None = None,
    volumes: Sequence[Volume] = (),
    terminal: bool = False,
    device: str | None = None,
    cards: Sequence[int] = (),
    attach: str = "auto",
    shm_size: str | None = None,
    platform: str | None = None,
    runtime: str | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> int:
    """Run `command`, or the image's own, and return its exit status. The image is not changed."""
    with open_workspace(settings, progress) as workspace:
        return run_command(
            workspace,
            find_image(workspace, image, platform),
            command,
            Hardware(device, cards, attach, shm_size),
            runtime=runtime,
            env=env or {},
            volumes=volumes,
            terminal=terminal,
        )


def command_for_a_server(
    image: str | Path,
    command: Sequence[str] = (),
    *,
    reference: str | None = None,
    env: Sequence[str] = (),
    volumes: Sequence[Volume] = (),
    device: str | None = None,
    cards: Sequence[int] = (),
    attach: str = "auto",
    shm_size: str | None = None,
    platform: str | None = None,
    runtime: str | None = None,
    settings: Settings | None = None,
) -> str:
    """A shell's command line. It looks at nothing of this host; `env` has NAME or NAME=VALUE."""
    if runtime == "sandbox":
        raise BadInput(
            error(
                "usage", "the sandbox has no command to print", "use docker or podman", "--runtime"
            )
        )
    with open_workspace(settings) as workspace:
        if is_stack(image):
            stack = check_stack(opened_stack(workspace, image)).file.stack
            name, own_device = stack.name, stack.device
        elif is_remote(image):
            name, own_device = (
                str(image),
                device_of(find_remote(workspace, image, platform)[1].image),
            )
        else:
            found = find_image(workspace, image, platform)
            name = found.labels.get("org.opencontainers.image.title", found.id)
            own_device = device_of(found)
    is_podman = runtime == "podman"
    engine = Engine(
        "podman" if is_podman else "docker", has_gpus_option=not is_podman, has_cdi=is_podman
    )
    grant = grant_for(device or own_device, Hardware(device, cards, attach, shm_size), engine, None)
    variables = [*(f"{key}={value}" for key, value in grant.env.items()), *env]
    words = [engine.name, "run", "--rm", *["-it"] * (not command), *engine_options(grant, volumes)]
    return shlex.join(
        [*words, *(f"--env={text}" for text in variables), reference or name, *command]
    )
