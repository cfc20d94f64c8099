"""Runs a command, or the smoke tests, in an image as its own config describes."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from stackbuild.accelerators.access import Hardware, grant_for, probe, require_cards
from stackbuild.findings import note
from stackbuild.host.engines import is_remote, probe_engine
from stackbuild.host.probing import Accelerators
from stackbuild.oci.image import Image, config_env
from stackbuild.platforms import host_platform, parse_platform
from stackbuild.runtime.container import engine_failed
from stackbuild.runtime.interface import Command, Root, Volume, started
from stackbuild.runtime.selection import choose_runtime
from stackbuild.smoke.evidence import keep
from stackbuild.smoke.report import SmokeReport, printed_by_run, report_of, smoke_options
from stackbuild.workspace import Workspace

SMOKE_COMMAND = "/usr/local/bin/stackbuild-smoke"
DEVICE_LABEL = "stackbuild.device"
CHIP_LABEL = "stackbuild.chip"
# `docker run` and `podman run` end so when the fault is their own.
_ENGINE_FAILED = 125


def device_of(image: Image) -> str:
    return image.labels.get(DEVICE_LABEL, "cpu")


def cards_here(workspace: Workspace, device: str, runtime: str | None) -> Accelerators | None:
    """None for the CPU, and for an engine on another host, where only the image can look."""
    name = runtime or workspace.settings.runtime
    return (
        None
        if device == "cpu" or (name in ("docker", "podman") and is_remote(name))
        else probe(device)
    )


def require_device(
    workspace: Workspace, device: str, cards: Sequence[int], runtime: str | None
) -> Accelerators | None:
    if found := cards_here(workspace, device, runtime):
        require_cards(found, cards)
    return found


@contextmanager
def _prepared(
    workspace: Workspace, image: Image, argv: Sequence[str], hardware: Hardware, name: str | None
) -> Iterator[tuple[Root, Command, str]]:
    device = hardware.device or device_of(image)
    found = require_device(workspace, device, hardware.cards, name)
    runtime = choose_runtime(workspace, parse_platform(image.architecture), name)
    engine = probe_engine(runtime.name) if runtime.name != "sandbox" and device != "cpu" else None
    grant, config = grant_for(device, hardware, engine, found), image.config.get("config") or {}
    env = {**config_env(image.config), **grant.env}
    search_path = env.get("LD_LIBRARY_PATH", "")
    if grant.library_folder and grant.library_folder not in search_path.split(":"):
        env["LD_LIBRARY_PATH"] = f"{search_path}:{grant.library_folder}".lstrip(":")
    command = Command(
        [*(config.get("Entrypoint") or ()), *(argv or config.get("Cmd") or ["/bin/sh"])],
        env,
        config.get("WorkingDir") or "/",
        config.get("User") or "0:0",
        grant=grant,
    )
    with runtime.open(image, keep=True) as root:
        yield root, command, runtime.name


def run_command(
    workspace: Workspace,
    image: Image,
    argv: Sequence[str],
    hardware: Hardware,
    *,
    runtime: str | None,
    env: Mapping[str, str],
    volumes: Sequence[Volume],
    terminal: bool,
) -> int:
    """The command shares this process's standard streams and the host's network.

    It gets the image's kind of card if there is one. Only if cards were asked for must there be.
    """
    if not hardware.device and not hardware.cards:
        found = cards_here(workspace, device_of(image), runtime)
        hardware = (
            replace(hardware, device="cpu", attach="auto") if found and found.missing else hardware
        )
    with _prepared(workspace, image, argv, hardware, runtime) as (root, command, _):
        # Through a shell, so that a missing program is status 127 in every runtime.
        argv = ["/bin/sh", "-c", 'exec "$@"', "stackbuild run", *command.argv]
        env = {**command.env, **env}
        command = replace(
            command, argv=argv, env=env, network=True, volumes=volumes, terminal=terminal
        )
        with started(root, command, workspace.cancellation, stdin=None) as process:
            status = process.wait()
    return 128 - status if status < 0 else status


def smoke_test(
    workspace: Workspace,
    image: Image,
    hardware: Hardware,
    runtime: str | None = None,
    *,
    volumes: Sequence[Volume] = (),
    timeout: float | None = None,
    checks: Sequence[str] = (),
) -> SmokeReport:
    device, platform = hardware.device or device_of(image), parse_platform(image.architecture)
    argv, pipe = [SMOKE_COMMAND, *smoke_options(device, timeout, tuple(checks))], subprocess.PIPE
    with (
        _prepared(workspace, image, argv, hardware, runtime) as (root, command, runtime_name),
        workspace.task("run the smoke tests"),
        started(
            root,
            replace(command, volumes=volumes),
            workspace.cancellation,
            stdout=pipe,
            stderr=pipe,
        ) as process,
    ):
        output, log = process.communicate()
    if runtime_name != "sandbox" and process.returncode == _ENGINE_FAILED:
        raise engine_failed(runtime_name, "start the image", log)
    report = report_of(
        printed_by_run(output, log, process.returncode, device),
        image.id,
        str(platform),
        runtime_name,
    )
    if emulated := platform != host_platform():
        message = f"the tests ran under emulation, not on a {platform} processor"
        report = replace(report, findings=(*report.findings, note("emulated", message)))
    return keep(workspace, image, replace(report, complete=not checks), emulated=emulated)
