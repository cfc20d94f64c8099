"""Reads what a source archive says of itself. None of its code is run."""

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
_DESCRIBING = re.compile(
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
    name: str
    version: str
    requires: tuple[str, ...]
    build_requires: tuple[str, ...]
    # Of its files that have to be compiled: "c", "cuda", "rust".
    languages: frozenset[str]
    # The names in the import statements of its setup.py.
    setup_imports: frozenset[str]


def read_sdist(path: Path) -> SdistInfo:
    """Where its files disagree, those that a build wrote count before those that it reads."""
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
    """Each file's path below the top directory, and its content if it describes the package."""

    def below_top(name: str) -> str:
        return name.removeprefix("./").partition("/")[2]

    with path.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    if is_zip:
        with open_zip(path) as archive:
            for item in archive.infolist():
                name = below_top(item.filename)
                is_read = _DESCRIBING.fullmatch(name) and not item.flag_bits & 1
                yield name, archive.open(item).read(_MAX_TEXT_BYTES) if is_read else None
        return
    with tarfile.open(path, "r:*", tarinfo=BoundedHeader) as tar:
        packed = path.stat().st_size
        for count, member in enumerate(tar):
            check_expansion(packed, tar.offset, count)
            name = below_top(member.name)
            text = (
                tar.extractfile(member) if member.isreg() and _DESCRIBING.fullmatch(name) else None
            )
            yield name, text.read(_MAX_TEXT_BYTES) if text else None


def _describe(texts: dict[str, str], languages: frozenset[str]) -> SdistInfo:
    info = email.message_from_string(texts.get("PKG-INFO", ""))
    pyproject = parse_toml(texts.get("pyproject.toml", ""))
    project, script = pyproject.get("project", {}), texts.get("setup.py", "")
    options = {**_setup_cfg(texts.get("setup.cfg", "")), **_setup_arguments(script)}
    name, version = (info[k] or project.get(k) or options.get(k) for k in ("name", "version"))
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", str(name or ""), re.ASCII) or not version:
        raise BadArchive("it does not state its name and version plainly")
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
        raise BadArchive(f"its version, {version!r}, is not a plain one") from cause
    return SdistInfo(
        canonicalize_name(str(name)),
        version,
        _requirements(requires),
        _requirements(backend) + _requirements(options.get("setup_requires")),
        languages,
        frozenset(re.findall(r"\w+", " ".join(_IMPORT.findall(script)))),
    )


def _requirements(value: Any) -> tuple[str, ...]:
    found = []
    for text in value.splitlines() if isinstance(value, str) else value or ():
        with suppress(InvalidRequirement):
            found.append(str(Requirement(text.partition(" #")[0].strip())))
    return tuple(found)


def _requires_txt(text: str) -> Iterator[str]:
    """setuptools' form, in which a heading such as [extra:marker] holds for the lines below it."""
    markers: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            markers = [f"({marker})"] * bool(marker) + [f"extra == {extra!r}"] * bool(extra)
        else:
            yield f"{line} ; {' and '.join(markers)}" if markers else line


def _setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    sections = filter(parser.has_section, ("metadata", "options"))
    return {key: value for section in sections for key, value in parser.items(section)}


def _setup_arguments(script: str) -> dict[str, Any]:
    """Those of the call of setup() that are written out."""
    arguments = {}
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for node in ast.walk(ast.parse(script)):
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "setup":
                for keyword in node.keywords:
                    with suppress(ValueError, TypeError):
                        arguments[keyword.arg or ""] = ast.literal_eval(keyword.value)
    return arguments
