"""Stores the result of an image's audit beside its test results, for the gate."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from stackbuild import __version__
from stackbuild.fileio import write_atomically
from stackbuild.findings import Finding
from stackbuild.images.metadata import Labels
from stackbuild.oci.image import Image
from stackbuild.workspace import Workspace


class AuditRecord(BaseModel):
    """The stored result of one image's audit."""

    image_id: str
    # The version of stackbuild that ran the audit.
    stackbuild: str
    # The codes of the errors. The audit passed if there are none.
    errors: tuple[str, ...]
    # The codes that the audit found, and that the stack waives.
    waived: tuple[str, ...]


def audit_record_of(image: Image, findings: Sequence[Finding]) -> AuditRecord:
    """Summarize an audit's findings, to which the stack's waivers have been applied."""
    errors = {one.code for one in findings if one.severity == "error"}
    waived = {one.code for one in findings} & Labels.of(image).waivers.keys()
    return AuditRecord(
        image_id=image.id,
        stackbuild=__version__,
        errors=tuple(sorted(errors)),
        waived=tuple(sorted(waived - errors)),
    )


def keep_audit(workspace: Workspace, record: AuditRecord) -> None:
    """Store `record`, and replace any earlier audit of the same image."""
    content = (record.model_dump_json(indent=2) + "\n").encode()
    write_atomically(_path(workspace, record.image_id), content)


def stored_audit(workspace: Workspace, image_id: str) -> AuditRecord | None:
    """Return the image's stored audit, or None if it is missing or damaged."""
    try:
        record = AuditRecord.model_validate_json(_path(workspace, image_id).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record if record.image_id == image_id else None


def _path(workspace: Workspace, image_id: str) -> Path:
    # Every release reads the .json files in the image's own directory as test results.
    return workspace.cache.root / "evidence" / "audits" / f"{image_id.removeprefix('sha256:')}.json"
