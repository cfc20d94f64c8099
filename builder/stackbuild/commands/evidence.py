"""The `evidence` command: lists an image's test results, and imports more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stackbuild.lookup.images import find_image, find_remote, is_remote
from stackbuild.progress import Progress
from stackbuild.publish.remote_evidence import remote_evidence
from stackbuild.settings import Settings
from stackbuild.smoke.evidence import EvidenceList, evidence_of
from stackbuild.smoke.evidence_files import bring_back
from stackbuild.workspace import open_workspace


def image_evidence(
    image: str | Path,
    *,
    add: Sequence[Path] = (),
    platform: str | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> EvidenceList:
    """All that is known of the image, once the reports in `add` are kept too."""
    with open_workspace(settings, progress) as workspace:
        remote = find_remote(workspace, image, platform) if is_remote(image) else None
        found = remote[1].image if remote else find_image(workspace, image, platform)
        failures = bring_back(workspace, [found], add)
        listed = remote_evidence(*remote) if remote else evidence_of(workspace, found)
        return replace(listed, findings=(*listed.findings, *failures))
