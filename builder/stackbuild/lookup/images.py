"""Finds the image that a command's IMAGE names."""

from __future__ import annotations

import os
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Licence
from stackbuild.archive_errors import reading
from stackbuild.bundle.reader import is_bundle
from stackbuild.check.checked import check_stack
from stackbuild.fetch.pulling import pull_image
from stackbuild.findings import BadInput, Fault, Finding, error, warning
from stackbuild.images.store import ARCHIVE_FIX, import_image, recall_image
from stackbuild.lookup.plans import only_plan, plans_for
from stackbuild.oci.archive_reader import open_archive
from stackbuild.oci.image import Image
from stackbuild.oci.reference import BadReference, Reference, names_a_registry, parse_reference
from stackbuild.plan.planner import Plan, choose_platforms, make_plan
from stackbuild.platforms import PLATFORMS, named_platform
from stackbuild.registry.remote_image import RemoteImage, remote_image, remote_images
from stackbuild.registry.repository import Repository, pull_source
from stackbuild.resolve.locker import ensure_lock
from stackbuild.stack.discovery import SUFFIXES
from stackbuild.workspace import Workspace


def find_image(workspace: Workspace, reference: str | Path, platform: str | None) -> Image:
    """An archive, an OCI layout, a registry's image, or a stack that was built as it now stands."""
    if is_stack(reference):
        plans = _plans(workspace, reference, platform, default=None)
        if image := recall_image(workspace, only_plan(plans).build_id):
            return image
        raise _not_built(reference, platform)
    chosen = named_platform(platform) if platform else None
    if is_remote(reference):
        return pull_image(*find_remote(workspace, reference, platform))
    if not is_archive(Path(reference)):
        raise BadInput(error("unreadable", f"{reference} cannot be read", "check the path"))
    return import_image(workspace, Path(reference), chosen)


def built_images(
    workspace: Workspace, reference: str | Path, platform: str | None
) -> tuple[list[Image], list[Finding]]:
    """By default, each platform that has been built or that an archive holds."""
    if not is_stack(reference):
        is_several = (platform or "all").lower() == "all"
        names = _platforms_in(workspace, reference) if is_several else str(platform).split(",")
        images = [find_image(workspace, reference, name) for name in names]
        return images or [find_image(workspace, reference, None)], []
    plans = _plans(workspace, reference, platform, default="all")
    found = {str(plan.platform): recall_image(workspace, plan.build_id) for plan in plans}
    missing = [name for name, image in found.items() if image is None]
    if missing and (platform or len(missing) == len(found)):
        raise _not_built(reference, ",".join(missing) if platform else None)
    findings = [
        warning(
            "not-built",
            f"{reference} has not been built for {name}, which is left out",
            f"run `stackbuild build {reference} --platform all`, or pass --platform to say which",
        )
        for name in missing
    ]
    return list(filter(None, found.values())), findings


def find_remote(
    workspace: Workspace, reference: str | Path, platform: str | None
) -> tuple[Repository, RemoteImage]:
    repository = pull_source(workspace, named_reference(str(reference)))
    top = repository.manifest(repository.reference.version)
    return repository, remote_image(repository, top, named_platform(platform) if platform else None)


def named_reference(text: str) -> Reference:
    try:
        return parse_reference(text)
    except BadReference as cause:
        raise BadInput(error("bad-reference", str(cause), cause.fix)) from cause


def is_stack(reference: str | Path) -> bool:
    """A bundle is one too."""
    is_file_of_image = is_archive(Path(reference)) or str(reference).endswith((".tar", ".tar.gz"))
    return is_bundle(Path(reference)) or not (is_file_of_image or is_remote(reference))


def is_remote(reference: str | Path) -> bool:
    """A mistyped stack must not be looked for on Docker Hub, so a name needs a host or a tag."""
    text = str(reference)
    is_file = os.path.exists(text) or text.lower().endswith((*SUFFIXES, ".tar", ".tar.gz", ".lock"))
    is_named = names_a_registry(text) or ":" in text
    return isinstance(reference, str) and is_named and not is_file and text[0] not in "/."


def _plans(
    workspace: Workspace, reference: str | Path, platform: str | None, default: str | None
) -> list[Plan]:
    if is_bundle(Path(reference)):
        return plans_for(
            workspace,
            [reference],
            platform or default,
            locked=True,
            accept_eula=False,
            installs=False,
        )[0]
    checked = check_stack(reference).or_raise()
    try:
        locked = ensure_lock(workspace, checked, Licence(False), frozen=True)
    except Fault as cause:
        raise _not_built(reference, platform) from cause
    return [make_plan(locked, chosen) for chosen in choose_platforms(locked, platform or default)]


def _not_built(reference: str | Path, platform: str | None) -> BadInput:
    option, which = (f" --platform {platform}", f" for {platform}") if platform else ("", "")
    message = f"{reference} has not been built{which}, or has changed since"
    return BadInput(error("not-built", message, f"run `stackbuild build {reference}{option}`"))


def _platforms_in(workspace: Workspace, reference: str | Path) -> list[str]:
    path = Path(reference)
    if is_remote(reference):
        repository = pull_source(workspace, named_reference(str(reference)))
        remotes = remote_images(repository, repository.manifest(repository.reference.version))
        return list(dict.fromkeys(remote.image.architecture for remote in remotes))
    if not is_archive(path):
        return []
    with reading(str(path), ARCHIVE_FIX), open_archive(path) as archive:
        held = {image.architecture for image in archive.images()}
    return [str(platform) for platform in PLATFORMS if platform.arch in held]


def is_archive(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            start = stream.read(262)
    except IsADirectoryError:
        return (path / "index.json").is_file() or (path / "manifest.json").is_file()
    except OSError:
        return False
    return start[257:] == b"ustar" or start.startswith(b"\x1f\x8b") or path.suffix == ".tar"
