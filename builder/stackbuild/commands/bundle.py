"""The `bundle` command: packs a stack and all its inputs into one file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.bundle.writer import write_bundle
from stackbuild.findings import Finding, warning
from stackbuild.lookup.plans import plans_for
from stackbuild.outputs import Output, require_replaceable
from stackbuild.plan.model import Plan
from stackbuild.progress import Progress
from stackbuild.resolve.locker import licence_in
from stackbuild.settings import Settings
from stackbuild.workspace import Workspace, open_workspace


@dataclass(frozen=True)
class Bundled:
    """The result of `bundle_stack`."""

    # The bundle that was written.
    path: Path
    # The stack's name.
    name: str
    # The platforms that the bundle can build.
    platforms: tuple[str, ...]
    # The file's size in bytes.
    size: int
    # The file's SHA-256 hash, in hexadecimal.
    sha256: str
    findings: tuple[Finding, ...]


def bundle_stack(
    stack: str | Path,
    output: str | Path | None = None,
    *,
    platform: str | None = None,
    offline: bool = False,
    locked: bool = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Bundled:
    """Pack a stack and all its inputs into one file, which builds without a network.

    The file is `output`, by default NAME.bundle. No image is built. The other options are as for
    `build_stacks`.

    Raises `BadInput` if `output` is a directory, or a non-empty file that is not a bundle.
    """
    with open_workspace(settings, progress, offline=offline) as workspace:
        plans, findings = plans_for(
            workspace, [stack], platform, locked=locked, accept_eula=accept_eula
        )
        name = plans[0].stack.name
        output = Path(output or f"{name}.bundle")
        require_replaceable(output, Output.BUNDLE)
        findings += _cann_findings(workspace, plans, accept_eula, output)
        size, sha256 = write_bundle(workspace, plans, output)
    platforms = tuple(str(plan.platform) for plan in plans)
    return Bundled(output, name, platforms, size, sha256, tuple(findings))


def _cann_findings(
    workspace: Workspace, plans: Sequence[Plan], consent: Consent, output: Path
) -> list[Finding]:
    # `plans_for` has already required the licence for installers, but not for CANN in a base image.
    if not any(plan.lock.cann for plan in plans):
        if not any(plan.lock.base and plan.lock.base.cann for plan in plans):
            return []
        licence_in(workspace, consent).require()
    message = (
        "the bundle contains CANN, which may not be shared without Huawei's written permission"
    )
    return [warning("cann-licence", message, "keep it within your organisation", str(output))]
