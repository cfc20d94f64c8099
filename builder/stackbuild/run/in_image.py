"""Runs a command, or the smoke tests, in an image as its own config describes."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from stackbuild.findings import Finding, Unavailable, error, note
from stackbuild.oci.image import Image, config_env
from stackbuild.platforms import host_platform, parse_platform
from stackbuild.run.choice import choose_runtime
from stackbuild.run.runtime import Command, Root, Volume, last_lines, started
from stackbuild.store.workspace import Workspace

SMOKE_COMMAND = "/usr/local/bin/stackbuild-smoke"
DEVICE_LABEL = "stackbuild.device"


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "failed", "not-run"]
    summary: str = ""
    seconds: float = 0
    log: str = ""


@dataclass(frozen=True)
class SmokeReport:
    image_id: str
    platform: str
    device: str
    runtime: str
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]

    @property
    def passed(self) -> bool:
        """A check that did not run is no pass."""
        return bool(self.checks) and all(check.status == "passed" for check in self.checks)


def _command(image: Image, argv: Sequence[str]) -> Command:
    config = image.config.get("config") or {}
    return Command(
        [*(config.get("Entrypoint") or ()), *(argv or config.get("Cmd") or ["/bin/sh"])],
        config_env(image.config),
        config.get("WorkingDir") or "/",
        config.get("User") or "0:0",
    )


@contextmanager
def _opened(workspace: Workspace, image: Image, name: str | None) -> Iterator[tuple[Root, str]]:
    runtime = choose_runtime(workspace, parse_platform(image.architecture), name)
    with runtime.open(image, keep=True) as root:
        yield root, runtime.name


def run_command(
    workspace: Workspace,
    image: Image,
    argv: Sequence[str],
    *,
    runtime: str | None,
    env: Mapping[str, str],
    volumes: Sequence[Volume],
    terminal: bool,
) -> int:
    """The command shares this process's standard streams and the host's network."""
    command = _command(image, argv)
    env = {**command.env, **env}
    # Through a shell, so that a missing program is status 127 in every runtime.
    argv = ["/bin/sh", "-c", 'exec "$@"', "stackbuild run", *command.argv]
    command = replace(command, argv=argv, env=env, network=True, volumes=volumes, terminal=terminal)
    with (
        _opened(workspace, image, runtime) as (root, _),
        started(root, command, workspace.cancellation, stdin=None) as process,
    ):
        status = process.wait()
    return 128 - status if status < 0 else status


def require_device(device: str) -> None:
    """A pass on the CPU says nothing about an accelerator, so it never stands in unasked."""
    if device != "cpu":
        message = f"the image is for {device}, and `test` can give it only the CPU"
        fix = (
            "on the device, run `stackbuild-smoke` inside the image; "
            "--device cpu tests what a CPU can"
        )
        raise Unavailable(error("no-device", message, fix))


def smoke_test(
    workspace: Workspace, image: Image, device: str | None, runtime: str | None
) -> SmokeReport:
    labels = (image.config.get("config") or {}).get("Labels") or {}
    device = device or labels.get(DEVICE_LABEL, "cpu")
    require_device(device)
    platform = parse_platform(image.architecture)
    command = _command(image, [SMOKE_COMMAND, "--json", "--device", device])
    pipe = subprocess.PIPE
    with (
        _opened(workspace, image, runtime) as (root, runtime_name),
        workspace.task("run the smoke tests"),
        started(root, command, workspace.cancellation, stdout=pipe, stderr=pipe) as process,
    ):
        output, log = process.communicate()
    try:
        checks = tuple(Check(**item) for item in json.loads(output)["checks"])
    except (ValueError, LookupError, TypeError):
        summary = f"the smoke tests gave no report (exit status {process.returncode})"
        checks = (Check("start", "failed", summary, log=last_lines(log + output)),)
    findings = [
        error(
            "smoke-failed",
            f"the check `{check.name}` {check.status.replace('not-', 'did not ')}: {check.summary}",
            "mend the stack and build again; `stackbuild run STACK -- bash` lets you look inside",
            detail=check.log,
        )
        for check in checks
        if check.status != "passed"
    ]
    if platform != host_platform():
        message = f"the tests ran under emulation, not on a {platform} processor"
        findings.append(note("emulated", message))
    return SmokeReport(image.id, str(platform), device, runtime_name, checks, tuple(findings))
