"""The shape of the facts that binaries do not tell. Names and paths are patterns."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable
from typing import Literal

from stackbuild.facts.rows import Fact, PackageName, Range
from stackbuild.stack.validation import Model


def matches(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(text, pattern) for pattern in patterns)


class Library(Fact):
    """Where a library comes from when it is not in the package that needs it."""

    names: tuple[str, ...]
    # The host's NVIDIA or Ascend driver, CUDA, CANN, or something that only a feature needs.
    kind: Literal["nvidia-driver", "ascend-driver", "cuda", "cann", "optional", "system"] = "system"
    apt: str | None = None
    # What to do if it is missing, and if it is of the wrong release.
    fix: str | None = None
    mismatch: str | None = None
    # How the symbols that it defines begin, where they have no version to tell.
    symbols: tuple[str, ...] = ()


class Modules(Fact):
    """Binaries, by their paths in a directory of packages, whose failure counts more or less."""

    paths: tuple[str, ...]
    role: Literal["essential", "optional", "cann"]


class ImportStep(Model):
    # Each path that is there is opened. Of plugins, which have a `device`, one has to load.
    paths: tuple[str, ...]
    versions: Range = ""
    is_global: bool = False
    device: Literal["cuda", "ascend"] | None = None


class Import(Fact):
    """What importing a framework loads, in order."""

    module: str
    distributions: tuple[PackageName, ...]
    steps: tuple[ImportStep, ...]
    # The binaries that hold its kernels.
    kernels: tuple[str, ...] = ()
    # Another package's library that needs one of these is an extension of the framework.
    extended_through: tuple[str, ...] = ()


class Opening(Fact):
    """Libraries that a library opens by name while it runs."""

    by: tuple[str, ...]
    names: tuple[str, ...]
    if_missing: Literal["error", "warning", "ignore"] = "error"
    # Only where this distribution is installed, in these versions.
    package: PackageName | None = None
    versions: Range = ""
    # A variable that names a directory to try first, and a directory to try last.
    variable: str | None = None
    last_resort: str | None = None
    # They must be of the same release as the library that opens them.
    are_its_parts: bool = False
