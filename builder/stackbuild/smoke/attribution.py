"""Decides whether a report from another machine counts for an image.

An image cannot contain its own id, so a report names only a build id. A derived image has the same
build id, and so has a second build that did not reproduce the first.
"""

from __future__ import annotations

from dataclasses import replace

from stackbuild.findings import BadInput, error, warning
from stackbuild.images.lineage import is_derived, is_native, note_build, twins_of
from stackbuild.images.metadata import Labels
from stackbuild.oci.image import Image
from stackbuild.smoke.evidence import evidence_record, is_stored
from stackbuild.smoke.report import SmokeOutput, SmokeReport, report_of
from stackbuild.workspace import Workspace

_MAX_NAMED_CHANGES = 5
_DIRECT_TEST = (
    "run `stackbuild test IMAGE --json` on a host with the device, and import that output, "
    "which names the image id"
)


class ImageMismatch(BadInput):
    """A test result is valid, but belongs to a different image."""


def require_as_built(image: Image, where: str) -> None:
    """Raise `ImageMismatch` if the image's build id does not describe the image."""
    if is_derived(image):
        message = "the image was changed after stackbuild built it, and a report of "
        message += "stackbuild-smoke cannot tell it from the original"
        fix = f"{_DIRECT_TEST}; or move the changes into the stack"
        raise ImageMismatch(error("bad-evidence", message, fix, where))


def report_from_elsewhere(
    workspace: Workspace, image: Image, printed: SmokeOutput, runtime: str, where: str
) -> SmokeReport:
    """Return the report of a run on another machine, after checking that it tested `image`.

    Raises `ImageMismatch` if it did not, or if it cannot show that it did.
    """
    build_id = Labels.of(image).build_id
    if printed.format != 1:
        message = f"the report has format {printed.format}, but this release reads only format 1"
        raise BadInput(error("bad-evidence", message, "upgrade stackbuild", where))
    if not build_id or printed.build_id != build_id:
        message = f"the report is for build {printed.build_id!s:.12}, not {build_id!s:.12}"
        fix = "run the tests in this exact image; --platform selects one of a stack's images"
        raise ImageMismatch(error("bad-evidence", message, fix, where))
    require_as_built(image, where)
    # A Dockerfile build installs its packages after its records were written, so it lists them all.
    if printed.installed_later and is_native(image):
        names = ", ".join(printed.installed_later[:_MAX_NAMED_CHANGES])
        message = f"the tests ran with packages that this image's build did not install: {names}"
        fix = "run the tests in a new container of this exact image, and install nothing in it"
        raise ImageMismatch(error("bad-evidence", message, fix, where))
    report = report_of(printed, image.id, f"linux/{image.architecture}", runtime)
    return _checked_against_twins(workspace, image, report, where)


def _checked_against_twins(
    workspace: Workspace, image: Image, report: SmokeReport, where: str
) -> SmokeReport:
    """Refuse a report that another image with this build id has, and warn of any such image."""
    twins, record = twins_of(workspace, image), evidence_record(image, report)
    for twin in twins:
        if is_stored(workspace, record.model_copy(update={"image_id": twin})):
            message = f"the report was imported for {twin:.19}, another image with this build id"
            fix = "run the tests again in this exact image"
            raise ImageMismatch(error("bad-evidence", message, fix, where))
    note_build(workspace, image)
    if not twins:
        return report
    message = f"the report may be from {twins[-1]:.19}, another image with this build id"
    doubt = warning("weak-evidence", message, f"to be sure, {_DIRECT_TEST}", where)
    return replace(report, findings=(*report.findings, doubt))
