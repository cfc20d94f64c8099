"""Defines the published record, which tells those who pull an image how it was tested."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from stackbuild.publish.ledger import Status
from stackbuild.registry.referrers import Attachment, attached
from stackbuild.registry.remote_image import RemoteImage
from stackbuild.registry.repository import Repository
from stackbuild.smoke.evidence import Evidence

MEDIA_TYPE = "application/vnd.stackbuild.evidence.v1+json"


class PublishedRecord(BaseModel):
    """The gate's verdict on one platform's image, with the test results behind it."""

    format: Literal[1] = 1
    status: Status
    reason: str
    digest: str
    image_id: str
    platform: str
    device: str
    evidence: tuple[Evidence, ...]

    def as_attachment(self, filename: str) -> Attachment:
        content = (self.model_dump_json(indent=2) + "\n").encode()
        return Attachment(MEDIA_TYPE, filename, content, {"stackbuild.status": self.status})


def published_records(repository: Repository, remote: RemoteImage) -> list[PublishedRecord]:
    """Return the valid records that are attached to `remote` and describe that image."""
    records = []
    for content in attached(repository, remote.manifest.digest, MEDIA_TYPE):
        with suppress(ValueError):
            records.append(PublishedRecord.model_validate_json(content))
    return [record for record in records if record.image_id == remote.image.id]
