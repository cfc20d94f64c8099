"""The `render` command: writes a Dockerfile and its build context."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.engines.dockerfile.rendering import write_directory
from stackbuild.findings import Finding
from stackbuild.lookup.plans import only_plan, plans_for
from stackbuild.progress import Progress
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace


@dataclass(frozen=True)
class Rendered:
    """The result of `render_stack`."""

    # The path of the Dockerfile that was written.
    dockerfile: Path
    findings: tuple[Finding, ...]


def render_stack(
    stack: str | Path,
    folder: str | Path,
    *,
    platform: str | None = None,
    dockerfile_only: bool = False,
    force: bool = False,
    offline: bool = False,
    locked: bool = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Rendered:
    """Write a Dockerfile and its build context, which build without a network.

    They are written to `Dockerfile` and `context` in the directory `folder`, for one platform.
    Earlier output of this function is replaced.

    - `dockerfile_only` does not write the context, and so downloads none of its files.
    - `force` also replaces files that were edited, or that stackbuild did not write. Without it,
      such a file raises `BadInput`.
    - The other options are as for `build_stacks`.
    """
    folder = Path(folder)
    with open_workspace(settings, progress, offline=offline) as workspace:
        plans, findings = plans_for(
            workspace,
            [stack],
            platform,
            locked=locked,
            accept_eula=accept_eula,
            installs=not dockerfile_only,
        )
        findings += write_directory(
            workspace, only_plan(plans), folder, dockerfile_only=dockerfile_only, force=force
        )
    return Rendered(folder / "Dockerfile", tuple(findings))
