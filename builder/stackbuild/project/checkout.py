"""Asks git about the checkout that a project is in. Outside of one, there are no answers."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from packaging.version import InvalidVersion, Version

from stackbuild.host.probing import ask

DESCRIBE = ("describe", "--tags", "--long", "--match=*[0-9]*")


def _git(directory: Path, *arguments: str) -> str:
    reply = ask("git", "-C", str(directory), "-c", "core.fsmonitor=", *arguments)
    return reply.text if reply.succeeded else ""


def ignored_paths(directory: Path) -> frozenset[str]:
    """Return the untracked files and directories below `directory` that git ignores."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    names = _git(directory, "ls-files", *options).split("\0")
    return frozenset(name.rstrip("/") for name in names if name not in ("", "./"))


def tracked_paths(directory: Path) -> frozenset[str]:
    """Return the relative paths of the tracked files below `directory`, and their directories."""
    files = [PurePosixPath(name) for name in _git(directory, "ls-files", "-z").split("\0") if name]
    directories = {parent for file in files for parent in file.parents}
    return frozenset(map(str, (*files, *directories)))


def last_change(path: Path) -> str | None:
    """Return the day of the last commit that changed a file, unless it has changed since."""
    if _git(path.parent, "status", "--porcelain", "--", path.name):
        return None
    return _git(path.parent, "log", "-1", "--format=%cs", "--", path.name).strip() or None


def tagged_version(directory: Path) -> str | None:
    """Return the version that follows from the checkout's last tag."""
    return version_described_as(_git(directory, *DESCRIBE))


def version_described_as(description: str) -> str | None:
    """Convert the output of `git describe` into a version, as setuptools-scm does by default."""
    match = re.fullmatch(r"\D*(\d.*)-(\d+)-g\w+", description.strip())
    try:
        tag = Version(match[1] if match else "")
    except InvalidVersion:
        return None
    if not match or match[2] == "0":
        return str(tag)
    *first, last = tag.release
    return f"{'.'.join(map(str, (*first, last + (not tag.is_prerelease))))}.dev{match[2]}"
