"""Finds bubblewrap: the one on PATH, or else a locked copy that brings its own libraries."""

from __future__ import annotations

import json
import posixpath
import shutil
from pathlib import Path

from stackbuild.fetch.downloads import Downloads
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.oci.rootfs import Unpacker, inside
from stackbuild.packages.deb import deb_entries
from stackbuild.platforms import host_platform
from stackbuild.workspace import Workspace

# Debian 12's bubblewrap and its libraries, for each CPU architecture. Written by scripts/lock-
# bubblewrap.py.
LOCK = Path(__file__).with_name("bubblewrap.json")


def find_bubblewrap(workspace: Workspace) -> list[str]:
    """Return the command line that starts bubblewrap. Download it if it is not installed."""
    if installed := shutil.which("bwrap"):
        return [installed]
    lock = json.loads(LOCK.read_bytes())
    host = host_platform()
    files = [LockedFile.model_validate(item) for item in lock[host.arch]]
    root = workspace.cleanup.enter_context(workspace.cache.scratch()) / "bubblewrap"
    unpacker = Unpacker(root)
    for path in Downloads(workspace, Path(), lock["snapshot"]).get_all(files):
        unpacker.apply(e for e in deb_entries(path) if not e.path.startswith("usr/share/"))
    triplet = f"{host.machine}-linux-gnu"
    libraries = ":".join(
        posixpath.join(root, directory, triplet) for directory in ("lib", "usr/lib")
    )
    loader = next((root / "lib" / triplet).glob("ld-linux*"))
    return [str(loader), "--library-path", libraries, str(inside(root, "usr/bin/bwrap"))]
