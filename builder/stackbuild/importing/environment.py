"""Defines the description of an environment that every kind of source is read into."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from stackbuild.findings import Finding, warning


@dataclass(frozen=True)
class Package:
    """A Python package, by its canonical name on the index."""

    name: str
    # A specifier such as ==1.2 or >=1,<2. Empty for any version.
    versions: str = ""
    where: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""
    # The URL or the absolute path of its archive, if it does not come from an index.
    archive: str = ""
    # Why a stack cannot include it, and the fix.
    problem: tuple[str, str] | None = None
    requires: tuple[Requirement, ...] = ()
    # Whether the user asked for it by name; None if the source does not say.
    is_requested: bool | None = None
    # The packages or projects that a compiled list says it is there for.
    via: tuple[str, ...] = ()
    # Set if the stack refers to the file that lists it, and so needs no entry for it.
    is_referred: bool = False
    is_from_conda: bool = False

    @property
    def version(self) -> str | None:
        """The version, if the package is pinned to exactly one."""
        for bound in SpecifierSet(self.versions):
            if bound.operator in ("==", "===") and pinned(bound.version):
                return str(Version(bound.version))
        return None

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras}{self.versions}"


@dataclass(frozen=True)
class Clue:
    """A sign that the environment is for a device. `version` is that of CUDA or CANN, if known."""

    device: str
    version: str | None
    reason: str
    # Set if the clue is about the build of only this package.
    package: str | None = None


@dataclass
class Environment:
    """The contents of a source. A reader fills it in, and later steps do not change it."""

    source: str
    name: str = ""
    # A version such as 3.9. If the source gives only a range, that is in `python_range`.
    python: str | None = None
    python_range: str = ""
    platform: str | None = None
    packages: list[Package] = field(default_factory=list)
    # Version bounds that do not install anything, as in `pip install -c`.
    constraints: list[Package] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    clues: list[Clue] = field(default_factory=list)
    # The versions of `cudnn` and `nccl` that conda provides.
    libraries: dict[str, str] = field(default_factory=dict)
    chip: str | None = None
    # Whether the source lists every installed package, rather than only the requested ones.
    is_complete: bool = False
    # The recorded stack, if the source is an image that stackbuild built.
    stack: Mapping[str, Any] | None = None
    findings: list[Finding] = field(default_factory=list)
    apt: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    wants_nvcc: bool = False
    # The extra indexes by name. An address that may hold a secret is None.
    indexes: dict[str, str | None] = field(default_factory=dict)
    has_private_index: bool = False

    # The directory that was imported, and the files and the project that the stack refers to.
    repository: Path | None = None
    requirement_files: list[Path] = field(default_factory=list)
    is_requirements_file: bool = False
    project: Path | None = None
    # Whether that project is a package, and whether it has its own lock, overrides and excludes.
    is_installed: bool = False
    has_lock: bool = False
    overrides: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    # The files whose last commit tells the project's age.
    dated_files: list[Path] = field(default_factory=list)


def pinned(version: str) -> str:
    """Return the specifier ==VERSION, or an empty string if pip would not accept the version."""
    try:
        return f"=={Version(version[:100])}"
    except InvalidVersion:
        return ""


def not_carried(what: str, why: str, fix: str, where: str) -> Finding:
    """Return the warning that `what` is left out of the stack."""
    return warning("not-carried", f"{what} is left out: {why}", fix, where)


def some(names: list[str]) -> str:
    """Join the first eight names for a message, and count the rest."""
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(names[:8]) + more
