"""Provides the audit that the gate needs: from a record if there is one, or else by running it."""

from __future__ import annotations

from stackbuild import __version__
from stackbuild.audit.targets import audit_layers, layers_in_cache
from stackbuild.facts.tables import Facts, load_facts
from stackbuild.oci.image import Image
from stackbuild.smoke.audit_record import AuditRecord, audit_record_of, keep_audit
from stackbuild.workspace import Workspace


def current_audit(
    workspace: Workspace, image: Image, known: AuditRecord | None, own_facts: Facts | None
) -> AuditRecord:
    """Return this release's audit of an image whose layers are in the cache, and store it.

    `own_facts` are the facts of the image's stack, if that is at hand. Without them `known` is
    preferred, since the build that recorded it had them.
    """
    if own_facts is None and known and known.stackbuild == __version__:
        return known
    layers = layers_in_cache(workspace, image)
    report = audit_layers(workspace, image.config, layers, own_facts or load_facts())
    record = audit_record_of(image, report.findings)
    keep_audit(workspace, record)
    return record
