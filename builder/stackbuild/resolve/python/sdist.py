"""Reads the metadata of a source archive (sdist). None of its code is run."""

from __future__ import annotations

import email
import fnmatch
import posixpath
import re
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from stackbuild.oci.entries import BoundedHeader
from stackbuild.oci.limits import BadArchive, check_expansion
from stackbuild.packages.zips import open_zip
from stackbuild.project.metadata import (
    MALFORMED,
    UNKNOWN_VERSION,
    ProjectMetadata,
    read_metadata,
    table_at,
)
from stackbuild.project.requirement_lines import requirement_in
from stackbuild.project.tree import MAX_TEXT_BYTES
from stackbuild.stack.pip_entries import included_file

_MAX_MEMBERS = 500_000
_MAX_TOTAL_TEXT = 64 << 20
_REQUIRES_TXT = r"([^/]+/)?[^/]+\.egg-info/requires\.txt"
_METADATA_FILE = re.compile(
    rf"PKG-INFO|pyproject\.toml|setup\.py|setup\.cfg|{_REQUIRES_TXT}"
    r"|([^/]+/)?[^/]*(requi|version)[^/]*\.(txt|in)|requirements/[^/]+"
    r"|((src/)?[^/]+/)?(VERSION|_*(version|about|init)_*\.py)"
)
_LANGUAGES = {
    **dict.fromkeys((".c", ".cc", ".cpp", ".cxx", ".pyx"), "c"),
    ".cu": "cuda",
    ".rs": "rust",
}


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
    # Set if only a build tells the real version.
    is_version_estimated: bool = False
    takes_version_from_git: bool = False
    # If it is a stub whose build only downloads the real wheel: the index that has that wheel.
    stub_for: str | None = None


class _Archive:
    """The `SourceTree` of an archive. It keeps only the files that can hold metadata."""

    def __init__(self, path: Path, subdirectory: str | None) -> None:
        self.suffixes: set[str] = set()
        self.texts: dict[str, str] = {}
        size = 0
        for count, (name, content) in enumerate(_members(path, subdirectory)):
            size += len(content or b"")
            if count > _MAX_MEMBERS or size > _MAX_TOTAL_TEXT:
                raise BadArchive(f"it has more than {_MAX_MEMBERS:,} files, or 64 MiB of metadata")
            self.suffixes.add(posixpath.splitext(name)[1])
            if content is not None:
                self.texts[name] = content.decode("utf-8-sig", errors="replace")

    def text(self, name: str) -> str | None:
        return self.texts.get(posixpath.normpath(name))

    def glob(self, pattern: str) -> Iterable[str]:
        names = fnmatch.filter(self.texts, pattern)
        return sorted(name for name in names if name.count("/") == pattern.count("/"))


def read_sdist(path: Path, subdirectory: str | None = None) -> SdistInfo:
    """Read an sdist's metadata. Raises `BadArchive` if that is missing or not valid.

    If its files disagree, generated files such as PKG-INFO take precedence over the build's inputs.
    """
    archive = _Archive(path, subdirectory)
    if not archive.texts.keys() & {"pyproject.toml", "setup.py"}:
        place = f"directory {subdirectory}" if subdirectory else "top directory"
        raise BadArchive(f"its {place} has no pyproject.toml and no setup.py")
    try:
        return _describe(archive, read_metadata(archive))
    except MALFORMED as cause:
        raise BadArchive(str(cause) or "its metadata is not valid") from cause


def _members(path: Path, subdirectory: str | None) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file's path below the package's directory, with its content if it is metadata."""

    def relative(name: str) -> str:
        below_top = name.removeprefix("./").partition("/")[2]
        return posixpath.relpath(f"/{below_top}", f"/{subdirectory}") if subdirectory else below_top

    with path.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    if is_zip:
        with open_zip(path) as archive:
            for item in archive.infolist():
                name = relative(item.filename)
                is_read = _METADATA_FILE.fullmatch(name) and not item.flag_bits & 1
                yield name, archive.open(item).read(MAX_TEXT_BYTES) if is_read else None
        return
    with tarfile.open(path, "r:*", tarinfo=BoundedHeader) as tar:
        packed = path.stat().st_size
        for count, member in enumerate(tar):
            check_expansion(packed, tar.offset, count)
            name = relative(member.name)
            is_read = member.isreg() and bool(_METADATA_FILE.fullmatch(name))
            text = tar.extractfile(member) if is_read else None
            if not name.startswith("../"):
                yield name, text.read(MAX_TEXT_BYTES) if text else None


def _describe(archive: _Archive, project: ProjectMetadata) -> SdistInfo:
    info = email.message_from_string(archive.text("PKG-INFO") or "")
    name, version = info["name"] or project.name, info["version"] or project.version
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", str(name or ""), re.ASCII):
        raise BadArchive("its name is missing, not valid, or computed at build time")
    generated = (text for name, text in archive.texts.items() if re.fullmatch(_REQUIRES_TXT, name))
    requires = (
        info.get_all("Requires-Dist")
        or [*_requires_txt(next(generated, ""))]
        or [*_declared(archive, project)]
    )
    is_estimated = not version or (project.takes_version_from_git and not info["version"])
    try:
        version = str(Version(str(version or project.likely_version or UNKNOWN_VERSION)))
    except InvalidVersion as cause:
        raise BadArchive(f"its version, {version!r}, is not a valid version") from cause
    backend = table_at(project.pyproject, "build-system").get("build-backend", "")
    stub = table_at(project.pyproject, "tool.wheel_stub").get(
        "index_url", "https://pypi.nvidia.com"
    )
    return SdistInfo(
        name=canonicalize_name(str(name)),
        version=version,
        requires=tuple(_valid(requires)),
        build_requires=project.build_requires
        + (("cython",) if _needs_cython(archive, project) else ()),
        languages=frozenset(filter(None, map(_LANGUAGES.get, archive.suffixes))),
        setup_imports=project.setup_imports,
        is_version_estimated=is_estimated,
        takes_version_from_git=is_estimated and project.takes_version_from_git,
        stub_for=str(stub) if re.match(r"(wheel|nvidia)_stub\b", backend) else None,
    )


def _needs_cython(archive: _Archive, project: ProjectMetadata) -> bool:
    """Return whether an old setup.py takes for granted that Cython is installed."""
    is_used = "Cython" in project.setup_imports or not archive.text("PKG-INFO")
    return is_used and ".pyx" in archive.suffixes and "build-system" not in project.pyproject


def _declared(archive: _Archive, project: ProjectMetadata) -> Iterator[str]:
    """Yield the requirements in the build's inputs, with a marker on those of an extra."""
    for extra, texts in {"": project.requires, **project.extras}.items():
        for text in texts or ():
            included = included_file(text)
            lines = (archive.text(included[1]) or "").splitlines() if included else [text]
            for requirement in filter(None, map(requirement_in, _valid(lines))):
                if extra:
                    own = f"({requirement.marker}) and " if requirement.marker else ""
                    requirement.marker = Marker(f"{own}extra == {extra!r}")
                yield str(requirement)


def _valid(texts: Iterable[str]) -> Iterator[str]:
    requirements = (requirement_in(text.partition(" #")[0].strip()) for text in texts)
    return (str(requirement) for requirement in requirements if requirement)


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
