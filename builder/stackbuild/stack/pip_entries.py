"""The entries of `packages.pip`: requirements, paths, repositories and requirements files."""

from __future__ import annotations

import posixpath
import re
from typing import Annotated
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion
from pydantic import AfterValidator

from stackbuild.stack.git_url import is_git_url, parse_git_url
from stackbuild.stack.validation import Invalid
from stackbuild.stack.values import one_line, package_name, plain_address, shown

SOURCE_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")

_LISTS = (".txt", ".in")
_INCLUDE = re.compile(r"(?:-([rc])|--(requirement|constraint)\b)[ =]*(\S.*)")


def included_file(entry: str) -> tuple[str, str] | None:
    """Return `-r` or `-c` and the path, if the entry names a requirements file."""
    match = _INCLUDE.fullmatch(entry.strip())
    return (f"-{(match[1] or match[2])[0]}", match[3]) if match else None


def is_local_wheel(entry: str) -> bool:
    """Return whether a pip entry is the path of a wheel."""
    return entry.endswith(".whl") and "://" not in entry


def is_local_source(entry: str) -> bool:
    """Return whether a pip entry is the path of a source archive or directory.

    A slash identifies a directory, since a requirement never has one before its marker.
    """
    if "://" in entry or is_local_wheel(entry) or included_file(entry):
        return False
    is_directory = re.match(r"\.\.?$|[\w .-]*/", entry) and not entry.endswith(_LISTS)
    return bool(is_directory) or entry.endswith(SOURCE_SUFFIXES)


def is_local(entry: str) -> bool:
    """Return whether a pip entry is the path of a package."""
    return is_local_wheel(entry) or is_local_source(entry)


def is_requirement(entry: str) -> bool:
    """Return whether a pip entry starts with a package's name, as `Requirement` needs."""
    return not (is_local(entry) or is_git_url(entry) or included_file(entry))


def project_of(entry: str) -> str:
    """Return the package name in a pip, conda or apt entry. For a path or URL, it is a guess."""
    if included_file(entry):
        return entry
    if is_git_url(entry):
        entry = re.sub(r"(\.git)?(@[^/]*)?(#.*)?$", "", entry).rpartition("/")[2]
    elif is_local_wheel(entry):
        entry = posixpath.basename(entry).split("-")[0]
    elif is_local_source(entry):
        entry = re.sub(r"-\d.*", "", posixpath.basename(entry.rstrip("/")))
    return package_name(re.split(r"[^\w.+-]", entry.strip())[0])


def normalised_entry(text: str) -> str:
    """Return a pip entry in its normal form. Raises `Invalid`."""
    text = one_line(text)
    if included := included_file(text):
        return " ".join(included)
    if is_git_url(text):
        repository = parse_git_url(text)
        if not repository.egg:
            return str(repository)
        text = f"{repository.egg} @ {repository}"
    if is_local_wheel(text):
        _check_wheel_name(text)
    if is_local(text):
        return text
    if text.endswith(_LISTS) and "://" not in text:
        raise Invalid(f"{shown(text)} is a requirements file", f'write "-r {text}"')
    requirement = _parsed(text)
    if requirement.url and is_git_url(requirement.url):
        requirement.url = str(parse_git_url(requirement.url))
    elif requirement.url:
        path = urlsplit(requirement.url).path
        if not path.endswith(SOURCE_SUFFIXES):
            _check_wheel_name(path.replace("%2B", "+"))
        plain_address(requirement.url)
    return str(requirement)


def _parsed(text: str) -> Requirement:
    try:
        return Requirement(text)
    except (InvalidRequirement, RecursionError) as cause:
        fix = "write one such as numpy==1.23.5; packages.pip also takes paths and git+ URLs"
        if re.match(r"[<>!=~]", text):
            fix = 'quote a requirement that contains a comma: "numpy>=1.20,<2"'
        elif re.fullmatch(r"[\w.-]+ ?= ?[\w.*]+", text):
            fix = f"write {text.replace('=', '==')}"
        elif text.startswith("-e"):
            fix = "leave out -e, since nothing in an image is editable"
        raise Invalid(f"{shown(text)} is not a requirement", fix) from cause


def _check_wheel_name(path: str) -> None:
    try:
        parse_wheel_filename(posixpath.basename(path))
    except (InvalidWheelFilename, InvalidVersion) as cause:
        fix = "build one with `pip wheel`, and give its path without renaming the file"
        raise Invalid(f"{shown(posixpath.basename(path))} is not a wheel filename", fix) from cause


def _requirement(text: str) -> str:
    entry = normalised_entry(text)
    if not is_requirement(entry) or is_git_url(Requirement(entry).url):
        fix = "use a package name or a wheel's URL"
        raise Invalid("paths and repositories are not allowed here", fix)
    return entry


def version_bound(text: str) -> str:
    """Return a package's name with its allowed versions, in normal form. Raises `Invalid`."""
    text = one_line(text)
    if not is_requirement(text) or "://" in text or text.endswith(_LISTS):
        fix = 'write one such as numpy<2; a path, a URL or "-c FILE" belongs in packages.pip'
        raise Invalid(f"{shown(text)} is not a name with versions", fix)
    return str(_parsed(text))


PipEntry = Annotated[str, AfterValidator(normalised_entry)]
PipRequirement = Annotated[str, AfterValidator(_requirement)]
VersionBound = Annotated[str, AfterValidator(version_bound)]
