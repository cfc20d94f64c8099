"""Reads the metadata of a source archive (sdist). None of its code is run."""

from __future__ import annotations

import ast
import configparser
import email
import posixpath
import re
import tarfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from stackbuild.net.client_config import parse_toml
from stackbuild.oci.entries import BoundedHeader
from stackbuild.oci.limits import BadArchive, check_expansion
from stackbuild.packages.zips import open_zip

_MAX_TEXT_BYTES = 4 << 20
_MAX_MEMBERS = 500_000
_METADATA_FILE = re.compile(
    r"PKG-INFO|pyproject\.toml|setup\.py|setup\.cfg|([^/]+/)?[^/]+\.egg-info/requires\.txt"
)
_LANGUAGES = {
    **dict.fromkeys((".c", ".cc", ".cpp", ".cxx", ".pyx"), "c"),
    ".cu": "cuda",
    ".rs": "rust",
}
_IMPORT = re.compile(r"^[ \t]*(?:import[ \t]+[\w., \t]+|from[ \t]+\w+)", re.MULTILINE)
_LEGACY_BACKEND = ("setuptools", "wheel")


@dataclass(frozen=True)
class SdistInfo:
    """What an sdist declares, and what its files show about how it is built."""

    name: str
    version: str
    requires: tuple[str, ...]
    build_requires: tuple[str, ...]
    # The languages of its files that must be compiled: "c", "cuda", "rust".
    languages: frozenset[str]
    # The names in the import statements of its setup.py.
    setup_imports: frozenset[str]


def read_sdist(path: Path) -> SdistInfo:
    """Read an sdist's metadata. Raises `BadArchive` if that is missing or not valid.

    If its files disagree, generated files such as PKG-INFO take precedence over the build's inputs.
    """
    texts: dict[str, str] = {}
    languages = set()
    for count, (name, content) in enumerate(_members(path)):
        if count > _MAX_MEMBERS:
            raise BadArchive(f"it has more than {_MAX_MEMBERS:,} files")
        languages.add(_LANGUAGES.get(posixpath.splitext(name)[1]))
        if content is not None:
            texts[posixpath.basename(name)] = content.decode("utf-8-sig", errors="replace")
    if not texts.keys() & {"pyproject.toml", "setup.py"}:
        raise BadArchive("its top directory has no pyproject.toml and no setup.py")
    try:
        return _describe(texts, frozenset(filter(None, languages)))
    except (ValueError, TypeError, AttributeError, configparser.Error) as cause:
        raise BadArchive(str(cause) or "its metadata is not valid") from cause


def _members(path: Path) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file's path below the top directory, with its content if it is metadata."""

    def below_top(name: str) -> str:
        return name.removeprefix("./").partition("/")[2]

    with path.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    if is_zip:
        with open_zip(path) as archive:
            for item in archive.infolist():
                name = below_top(item.filename)
                is_read = _METADATA_FILE.fullmatch(name) and not item.flag_bits & 1
                yield name, archive.open(item).read(_MAX_TEXT_BYTES) if is_read else None
        return
    with tarfile.open(path, "r:*", tarinfo=BoundedHeader) as tar:
        packed = path.stat().st_size
        for count, member in enumerate(tar):
            check_expansion(packed, tar.offset, count)
            name = below_top(member.name)
            text = (
                tar.extractfile(member)
                if member.isreg() and _METADATA_FILE.fullmatch(name)
                else None
            )
            yield name, text.read(_MAX_TEXT_BYTES) if text else None


def _describe(texts: dict[str, str], languages: frozenset[str]) -> SdistInfo:
    info = email.message_from_string(texts.get("PKG-INFO", ""))
    pyproject = parse_toml(texts.get("pyproject.toml", ""))
    project, script = pyproject.get("project", {}), texts.get("setup.py", "")
    options = {**_setup_cfg(texts.get("setup.cfg", "")), **_setup_arguments(script)}
    name, version = (info[k] or project.get(k) or options.get(k) for k in ("name", "version"))
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", str(name or ""), re.ASCII) or not version:
        raise BadArchive("its name and version are missing, not valid, or computed at build time")
    requires = (
        info.get_all("Requires-Dist")
        or [*_requires_txt(texts.get("requires.txt", ""))]
        or project.get("dependencies")
        or options.get("install_requires")
    )
    backend = pyproject.get("build-system", {}).get("requires", _LEGACY_BACKEND)
    try:
        version = str(Version(str(version)))
    except InvalidVersion as cause:
        raise BadArchive(f"its version, {version!r}, is not a valid version") from cause
    return SdistInfo(
        name=canonicalize_name(str(name)),
        version=version,
        requires=_requirements(requires),
        build_requires=_requirements(backend) + _requirements(options.get("setup_requires")),
        languages=languages,
        setup_imports=frozenset(re.findall(r"\w+", " ".join(_IMPORT.findall(script)))),
    )


def _requirements(value: Any) -> tuple[str, ...]:
    found = []
    for text in value.splitlines() if isinstance(value, str) else value or ():
        with suppress(InvalidRequirement):
            found.append(str(Requirement(text.partition(" #")[0].strip())))
    return tuple(found)


def _requires_txt(text: str) -> Iterator[str]:
    """Yield the requirements in setuptools' requires.txt.

    A heading such as [extra:marker] applies to the lines below it.
    """
    markers: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            markers = [f"({marker})"] if marker else []
            if extra:
                markers.append(f"extra == {extra!r}")
        else:
            yield f"{line} ; {' and '.join(markers)}" if markers else line


def _setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    sections = filter(parser.has_section, ("metadata", "options"))
    return {key: value for section in sections for key, value in parser.items(section)}


def _setup_arguments(script: str) -> dict[str, Any]:
    """Return the keyword arguments of the setup() call whose values are literals."""
    arguments = {}
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for node in ast.walk(ast.parse(script)):
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "setup":
                for keyword in node.keywords:
                    with suppress(ValueError, TypeError):
                        arguments[keyword.arg or ""] = ast.literal_eval(keyword.value)
    return arguments
