"""Defines the published record, which tells those who pull an image how it was tested."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from stackbuild.optional_keys import WithOptionalKeys
from stackbuild.publish.gate import Proof
from stackbuild.publish.ledger import Status
from stackbuild.registry.referrers import Attachment, attached
from stackbuild.registry.remote_image import RemoteImage
from stackbuild.registry.repository import Repository
from stackbuild.smoke.audit_record import AuditRecord
from stackbuild.smoke.evidence import Evidence

MEDIA_TYPE = "application/vnd.stackbuild.evidence.v1+json"
# A candidate has no published record yet, so its audit is attached alone.
AUDIT_MEDIA_TYPE = "application/vnd.stackbuild.audit.v1+json"


class PublishedRecord(WithOptionalKeys):
    """The gate's verdict on one platform's image, with the test results behind it."""

    format: Literal[1] = 1
    status: Status
    reason: str
    digest: str
    image_id: str
    platform: str
    device: str
    evidence: tuple[Evidence, ...]
    # Releases before 0.4 wrote neither of these.
    audit: AuditRecord | None = None
    proved: Proof | None = None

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


def audit_attachment(audit: AuditRecord, filename: str) -> Attachment:
    return Attachment(AUDIT_MEDIA_TYPE, filename, (audit.model_dump_json(indent=2) + "\n").encode())


def candidate_audits(repository: Repository, remote: RemoteImage) -> list[AuditRecord]:
    """Return the valid audits that were attached to `remote` as a candidate."""
    audits = []
    for content in attached(repository, remote.manifest.digest, AUDIT_MEDIA_TYPE):
        with suppress(ValueError):
            audits.append(AuditRecord.model_validate_json(content))
    return [audit for audit in audits if audit.image_id == remote.image.id]
