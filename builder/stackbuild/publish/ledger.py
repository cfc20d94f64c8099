"""Records in the cache where each image has been published."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Literal

from stackbuild.oci.image import Image
from stackbuild.workspace import Workspace

Status = Literal["tested", "untested", "candidate"]
_MAX_PUBLICATIONS = 20


@dataclass(frozen=True)
class Publication:
    """One place that an image was published to from this cache."""

    # The registry and repository, with the tag if one was set.
    reference: str
    # The digest to pull. For several platforms, it is that of the manifest list.
    digest: str
    # Whether it was published as tested, as untested, or as a candidate that awaits its tests.
    status: Status


def publications_of(workspace: Workspace, image: Image) -> list[Publication]:
    """Return where `image` has been published, oldest first."""
    rows = workspace.cache.recall("published", image.id.removeprefix("sha256:"))
    return [Publication(**row) for row in rows or ()]


def note_publication(workspace: Workspace, image: Image, new: Publication) -> None:
    """Record a publication of `image`, replacing an earlier one with the same reference."""
    others = [one for one in publications_of(workspace, image) if one.reference != new.reference]
    rows = [asdict(one) for one in (*others, new)][-_MAX_PUBLICATIONS:]
    workspace.cache.remember("published", image.id.removeprefix("sha256:"), rows)
