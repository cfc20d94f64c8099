"""Reads the versions that a project's own lock pins: uv.lock, pylock.toml or poetry.lock."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackbuild.fileio import parse_toml
from stackbuild.findings import BadInput, error
from stackbuild.project import poetry
from stackbuild.project.tree import DirectoryTree
from stackbuild.stack.python_sections import Project
from stackbuild.stack.values import package_name

LOCK_NAMES = ("uv.lock", "pylock.toml", "poetry.lock")

_MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class Pin:
    """One package of a project's lock."""

    name: str
    version: str | None
    marker: str = ""
    # The Python versions that it supports.
    python: str = ""
    # Its git+ URL with the commit, its archive's URL or its absolute path. None for an index.
    address: str | None = None
    # The branch or tag that the commit was taken from.
    ref: str | None = None
    # False if the lock also has packages that the chosen extras and groups do not need.
    is_needed: bool = True


def lock_of(directory: Path) -> Path | None:
    """Return the project's lock. A member of a uv workspace has that of the workspace."""
    own = (directory / name for name in LOCK_NAMES if os.path.isfile(directory / name))
    shared = (
        parent / "uv.lock"
        for parent in directory.resolve().parents
        if os.path.isfile(parent / "uv.lock")
        and "[tool.uv.workspace]" in (DirectoryTree(parent).text("pyproject.toml") or "")
    )
    return next(own, None) or next(shared, None)


def read_pins(path: Path, directory: Path, project: Project) -> list[Pin]:
    """Return the pins of a lock, for the project in `directory`. Raises one of `MALFORMED`."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError("it is larger than 32 MiB")
    text = _exported(path, directory, project) if path.name == "uv.lock" else None
    data = parse_toml(text or path.read_text("utf-8-sig"))
    if path.name == "poetry.lock":
        return list(_of_poetry(data, path.parent))
    return list(_of_pylock(data, path.parent))


def _exported(path: Path, directory: Path, project: Project) -> str:
    """Let uv convert its own lock to a pylock.toml with just the chosen extras and groups."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "export", "--frozen", "--format=pylock.toml", "--no-emit-project"]
    command += ["--no-default-groups", "--offline", "--no-config", "--no-cache", "--color=never"]
    command += [f"--extra={name}" for name in project.extras]
    command += [f"--group={name}" for name in project.groups]
    result = subprocess.run(
        command,
        cwd=directory,
        env={name: value for name, value in os.environ.items() if not name.startswith("UV_")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        fix = "run `uv lock`, and check the extras and groups under `project`"
        detail = "\n".join(result.stderr.strip().splitlines()[:8])
        raise BadInput(error("bad-project", "uv cannot read this lock", fix, str(path), detail))
    return result.stdout


def _of_pylock(data: Mapping[str, Any], directory: Path) -> Iterator[Pin]:
    for package in data.get("packages", ()):
        vcs, address = package.get("vcs", {}), None
        if vcs:
            address = git_address(vcs["url"], vcs["commit-id"], vcs.get("subdirectory"))
        elif place := package.get("directory") or package.get("archive"):
            address = place.get("url") or os.path.abspath(directory / place["path"])
        marker = package.get("marker", "")
        yield Pin(
            name=package_name(package["name"]),
            version=package.get("version"),
            marker=marker,
            address=address,
            ref=vcs.get("requested-revision"),
            is_needed="extras" not in marker and "dependency_groups" not in marker,
        )


def _of_poetry(data: Mapping[str, Any], directory: Path) -> Iterator[Pin]:
    for package in data.get("package", ()):
        source, address = package.get("source", {}), None
        if source.get("type") == "git":
            commit = source["resolved_reference"]
            address = git_address(source["url"], commit, source.get("subdirectory"))
        elif source.get("type") in ("directory", "file"):
            address = os.path.abspath(directory / source["url"])
        elif source.get("type") == "url":
            address = source["url"]
        markers = package.get("markers", "")
        yield Pin(
            name=package_name(package["name"]),
            version=package["version"],
            marker=markers if isinstance(markers, str) else markers.get("main", ""),
            python=poetry.specifier_of(package.get("python-versions", "")),
            address=address,
            ref=None if source.get("reference") == "HEAD" else source.get("reference"),
            is_needed=False,
        )


def git_address(url: str, ref: str | None, subdirectory: str | None) -> str:
    """Return pip's form of a repository's address. It also accepts git@host:path."""
    if "://" not in url:
        url = "ssh://" + url.replace(":", "/", 1)
    address = f"git+{url.removeprefix('git+')}" + (f"@{ref}" if ref else "")
    return f"{address}#subdirectory={subdirectory}" if subdirectory else address
