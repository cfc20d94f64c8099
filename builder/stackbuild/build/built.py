"""Finds the image that a command's IMAGE names."""

from __future__ import annotations

from pathlib import Path

from stackbuild.ascend.licence import Licence
from stackbuild.build.builder import only_plan
from stackbuild.build.plan import choose_platforms, make_plan, named_platform
from stackbuild.compat.check import check_stack
from stackbuild.findings import BadInput, Fault, error
from stackbuild.lock.locker import ensure_lock
from stackbuild.oci.image import Image
from stackbuild.store.images import import_image, recall_image
from stackbuild.store.workspace import Workspace


def find_image(workspace: Workspace, reference: str | Path, platform: str | None) -> Image:
    """`reference` is an archive, an OCI layout, or a stack that was built as it now stands."""
    if is_archive(Path(reference)):
        return import_image(
            workspace, Path(reference), named_platform(platform) if platform else None
        )
    if str(reference).endswith((".tar", ".tar.gz")):
        raise BadInput(error("unreadable", f"{reference} cannot be read", "check the path"))
    checked = check_stack(reference).or_raise()
    option = f" --platform {platform}" if platform else ""
    not_built = BadInput(
        error(
            "not-built",
            f"{reference} has not been built, or has changed since",
            f"run `stackbuild build {reference}{option}`",
        )
    )
    try:
        locked = ensure_lock(workspace, checked, Licence(False), frozen=True)
    except Fault as cause:
        raise not_built from cause
    plan = only_plan([make_plan(locked, chosen) for chosen in choose_platforms(locked, platform)])
    if image := recall_image(workspace, plan.build_id):
        return image
    raise not_built


def is_archive(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            start = stream.read(262)
    except IsADirectoryError:
        return (path / "index.json").is_file() or (path / "manifest.json").is_file()
    except OSError:
        return False
    return start[257:] == b"ustar" or start.startswith(b"\x1f\x8b") or path.suffix == ".tar"
