"""Renders a plan as a Dockerfile and a context that build without stackbuild or a network."""

from __future__ import annotations

import os
import zlib
from pathlib import Path

from stackbuild.engines.dockerfile.context import Context, copies_of, multiline_env_of
from stackbuild.fileio import remove_tree, removed_afterwards, write_atomically
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.oci.reference import parse_reference
from stackbuild.outputs import CONTEXT_DIRECTORY, DOCKERFILE_MARK
from stackbuild.packages.prefix import PREFIX
from stackbuild.plan.environment import BASE_PATH, BUILD_ENV
from stackbuild.plan.model import BASH, Plan
from stackbuild.plan.steps import ScriptStep
from stackbuild.runtime.launch import ENV_LAUNCHER
from stackbuild.templating import render
from stackbuild.workspace import Workspace


def render_dockerfile(plan: Plan) -> str:
    """Return the Dockerfile's text, without the checksum line that `write_directory` adds."""
    multiline = multiline_env_of(plan)
    launcher = [ENV_LAUNCHER] if multiline else []
    base = plan.lock.base
    return render(
        "Dockerfile",
        plan=plan,
        base_image=parse_reference(base.image).pinned(base.digest) if base else None,
        prefix=f"/{PREFIX}",
        scripts={step.name for step in plan.steps_of(ScriptStep)},
        env={name: text for name, text in plan.settings.env.items() if name not in multiline},
        multiline_env=multiline,
        launcher=launcher,
        base_path=BASE_PATH,
        build_env=BUILD_ENV,
        copies=copies_of(plan),
        commands=[[*launcher, *BASH, command] for command in plan.commands],
    )


def _checksum_of(text: bytes) -> bytes:
    return f"{zlib.crc32(text):08x}\n".encode()


def write_directory(
    workspace: Workspace, plan: Plan, directory: Path, *, dockerfile_only: bool, force: bool = False
) -> list[Finding]:
    """Write the Dockerfile and its context into `directory`, and return any warnings.

    Unless `force` is set, this only replaces an earlier render whose Dockerfile is unedited.
    """
    dockerfile, context = directory / "Dockerfile", directory / CONTEXT_DIRECTORY
    if directory.exists() and not directory.is_dir():
        raise BadInput(
            error("usage", f"{directory} is not a directory", "name a directory", "--output")
        )
    text, _, checksum = (dockerfile.read_bytes() if dockerfile.is_file() else b"").rpartition(
        DOCKERFILE_MARK
    )
    if not force and checksum != _checksum_of(text):
        for path in (dockerfile, context):
            if os.path.lexists(path):
                message = f"{path} was edited, or not written by stackbuild"
                fix = "choose another directory, or pass --force"
                raise BadInput(error("exists", message, fix))
    unfinished = directory / f".{CONTEXT_DIRECTORY}.tmp"
    with removed_afterwards(unfinished):
        if not dockerfile_only:
            remove_tree(unfinished)
            Context(workspace, plan, unfinished).write()
        text = render_dockerfile(plan).encode()
        write_atomically(dockerfile, text + DOCKERFILE_MARK + _checksum_of(text))
        if not dockerfile_only:
            remove_tree(context)
            unfinished.rename(context)
    return [
        warning(
            "multiline-env",
            f"ENV cannot hold the line breaks of {name}, so the Dockerfile's entrypoint sets it",
            "use the native engine if something bypasses the entrypoint",
        )
        for name in multiline_env_of(plan)
    ]
