"""Where this cache's images have been published."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Literal

from stackbuild.oci.image import Image
from stackbuild.workspace import Workspace

Status = Literal["tested", "untested", "candidate"]
_KEPT = 20


@dataclass(frozen=True)
class Publication:
    # With its tag, if one was set.
    reference: str
    # Of the manifest list, where there is one.
    digest: str
    status: Status


def publications_of(workspace: Workspace, image: Image) -> list[Publication]:
    """Oldest first."""
    rows = workspace.cache.recall("published", image.id.removeprefix("sha256:"))
    return [Publication(**row) for row in rows or ()]


def note_publication(workspace: Workspace, image: Image, new: Publication) -> None:
    others = [one for one in publications_of(workspace, image) if one.reference != new.reference]
    rows = [asdict(one) for one in (*others, new)][-_KEPT:]
    workspace.cache.remember("published", image.id.removeprefix("sha256:"), rows)
