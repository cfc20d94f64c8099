"""Finds the packages that come from a path, a URL or a repository, and not from an index."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from stackbuild.findings import BadInput, error
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.resolve.python.sdist_supply import Sdist, SdistSupply
from stackbuild.resolve.python.wheel_files import WheelFiles
from stackbuild.stack.file import StackFile
from stackbuild.stack.git_url import is_git_url, parse_git_url
from stackbuild.stack.pip_entries import (
    SOURCE_SUFFIXES,
    is_local_source,
    normalised_entry,
    project_of,
)
from stackbuild.stack.validation import Invalid


def named_files(
    file: StackFile, files: WheelFiles, sources: SdistSupply, pins: Collection[LockedFile]
) -> dict[str, str]:
    """Map each such package to the URL that uv reads. A repository stays at its commit in `pins`.

    This includes the packages that one of these sources names by a URL.
    """
    stack, target = file.stack, files.target
    urls = {
        name: Path(os.path.abspath(file.directory / path)).as_uri()
        for name, path in files.local_wheels().items()
    }
    pending = [(one, file.where("packages", "pip", n)) for n, one in stack.packages.requirements()]
    pending = [(one, where) for one, where in pending if target.needs(one)]

    def add(sdist: Sdist, where: str) -> None:
        name = sdist.archive.name
        urls[name] = sdist.metadata_wheel.as_uri()
        extras = {
            extra for one, _ in pending if project_of(one.name) == name for extra in one.extras
        }
        for requirement in map(Requirement, sdist.info.requires):
            if requirement.url and target.needs(requirement, extras):
                pending.append((_checked(requirement, name, where), where))

    for index, text in enumerate(stack.packages.pip):
        where = file.where("packages", "pip", index)
        if is_local_source(text):
            add(sources.add_local(text), where)
        elif is_git_url(text):
            add(sources.add_repository(parse_git_url(text), None, pins, where), where)
    for requirement, where in pending:
        name, url = project_of(requirement.name), requirement.url
        if not url or name in urls or name in stack.excludes:
            continue
        if is_git_url(url):
            add(sources.add_repository(parse_git_url(url), name, pins, where), where)
        elif urlsplit(url).path.endswith(SOURCE_SUFFIXES):
            add(sources.add_url(requirement, where), where)
        else:
            urls[name] = url
    return urls


def _checked(requirement: Requirement, requirer: str, where: str) -> Requirement:
    try:
        return Requirement(normalised_entry(str(requirement)))
    except Invalid as cause:
        message = f"{requirer} requires {requirement.name} by an address that is not valid: {cause}"
        fix = (
            f"name {requirement.name} and its address in packages.pip, or list it under `excludes`"
        )
        raise BadInput(error("invalid-value", message, fix, where)) from cause
