"""Warns of the scripts of conda packages, which conda would run but a build does not."""

from __future__ import annotations

from collections.abc import Iterator

from stackbuild.audit.files import Files
from stackbuild.findings import Finding, warning
from stackbuild.images.metadata import Records
from stackbuild.packages.prefix import PREFIX

_SCRIPTS = ("bin/.*-pre-link.sh", "bin/.*-post-link.sh", "etc/conda/activate.d/*.sh")


def skipped_scripts(files: Files, records: Records | None) -> Iterator[Finding]:
    """Yield a warning if the stack names conda packages, and the image has such scripts.

    The packages that stackbuild adds by itself work without their scripts.
    """
    if not records or not records.section("packages").get("conda"):
        return
    if scripts := [path for one in _SCRIPTS for path in files.glob(f"/{PREFIX}", one)]:
        yield warning(
            "conda-scripts",
            "the link and activation scripts of conda packages are not run",
            "if a package needs them, set an activation script's variables under `env`, and add "
            f"`PREFIX=/{PREFIX} bash SCRIPT` to `run` for a link script; then waive conda-scripts",
            detail="\n".join(scripts),
        )
