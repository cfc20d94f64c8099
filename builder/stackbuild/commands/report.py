"""The `report` command: writes a catalogue of images as one HTML page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stackbuild.catalogue.entry import CatalogueEntry, entry_for
from stackbuild.catalogue.page import render_page
from stackbuild.catalogue.sharing import Sharing, sharing_among
from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, Fault, Finding, error, warning
from stackbuild.lookup.image_ref import ImageRef, parse_image_ref
from stackbuild.lookup.images import built_images
from stackbuild.oci.image import Image
from stackbuild.outputs import Output, require_replaceable
from stackbuild.platforms import means_all, named_platform
from stackbuild.progress import Progress
from stackbuild.settings import Settings
from stackbuild.stack.discovery import locked_stacks_in
from stackbuild.stack.matrix import known_variants
from stackbuild.workspace import Workspace, open_workspace

# Each image with the IMAGE argument that named it.
_Found = list[tuple[ImageRef, Image]]


@dataclass(frozen=True)
class Catalogue:
    """The result of `write_report`."""

    # The HTML page that was written.
    path: Path
    # One entry for each image.
    entries: tuple[CatalogueEntry, ...]
    # Which layers the images share, and how much storage that saves.
    sharing: Sharing
    findings: tuple[Finding, ...]


def write_report(
    *images: str | Path,
    output: str | Path = "report.html",
    platform: str | None = None,
    title: str | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Catalogue:
    """Write a catalogue of `images` to `output`, as one HTML page with the heading `title`.

    Each image is a stack or bundle that has been built, an image archive, an OCI layout, or an
    image in a registry. By default, the page has every stack with an up-to-date build, among those
    that are shipped, under ./stacks or in the current directory. `platform` limits the page to one
    platform.

    Raises `BadInput` if a named stack has not been built, or if there is no image to list.
    """
    path = Path(output)
    platform = str(named_platform(platform)) if platform and not means_all(platform) else None
    with open_workspace(settings, progress) as workspace:
        require_replaceable(path, Output.CATALOGUE)
        found, findings = (
            _named(workspace, images, platform) if images else _all_built(workspace, platform)
        )
        by_id: dict[str, CatalogueEntry] = {}
        for reference, image in found:
            if image.id not in by_id:
                by_id[image.id] = entry_for(workspace, reference, image)
        entries = tuple(by_id.values())
        sharing = sharing_among([entry.image for entry in entries])
        write_atomically(path, render_page(title or "Image catalogue", entries, sharing))
    findings += [finding for entry in entries for finding in entry.evidence.findings]
    return Catalogue(path, entries, sharing, tuple(dict.fromkeys(findings)))


def _named(
    workspace: Workspace, references: Sequence[str | Path], platform: str | None
) -> tuple[_Found, list[Finding]]:
    found, findings = [], []
    for reference in map(parse_image_ref, references):
        images, own = built_images(workspace, reference, platform)
        found += [(reference, image) for image in images]
        findings += own
    return found, findings


def _all_built(workspace: Workspace, platform: str | None) -> tuple[_Found, list[Finding]]:
    found, findings = [], []
    here = [(str(path), path) for path in locked_stacks_in(Path())]
    for name, path in (*known_variants().items(), *here):
        try:
            # By path, since an archive or a layout in this directory may have the stack's name.
            found += _named(workspace, [path], platform)[0]
        except (BadInput, Fault) as failure:
            if not {one.code for one in failure.findings} & {"not-built", "unknown-platform"}:
                fix = f"run `stackbuild check {name}` to see why"
                findings.append(warning("invalid-stack", f"{name} is left out", fix, str(path)))
    if not found:
        message = "no stack has an up-to-date build"
        if platform:
            message += f" for {platform}"
        fix = "run `stackbuild build STACK`, or name an archive"
        raise BadInput(*findings, error("not-built", message, fix))
    return found, findings
