"""Describes an image's Python installation, and the interface of a package installed into it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from stackbuild.oci.entries import (
    ROOT,
    WHITEOUT,
    Entry,
    Owner,
    clean_path,
    directory_entry,
    file_entry,
)
from stackbuild.oci.limits import BadArchive

PREFIX = "opt/python"

# Waits until a package's modules are compiled, and returns their bytecode by source path.
Bytecode = Callable[[], Mapping[str, bytes]]

_LAUNCHER = """\
#!{python}
import sys
from {module} import {head}
if __name__ == "__main__":
    sys.exit({function}())
"""


@dataclass(frozen=True)
class Prefix:
    """The layout of /opt/python. Paths have no leading slash, except `interpreter`."""

    python_series: str
    owner: Owner = ROOT
    has_bytecode: bool = True

    @property
    def interpreter(self) -> str:
        return f"/{PREFIX}/bin/python{self.python_series}"

    @property
    def library(self) -> str:
        """The directory of the standard library."""
        return f"{PREFIX}/lib/python{self.python_series}"

    @property
    def site_packages(self) -> str:
        return f"{self.library}/site-packages"

    def holds(self, path: str) -> bool:
        """Return whether `path` is the prefix or is inside it."""
        return f"{path}/".startswith(f"{PREFIX}/")

    def owner_of(self, path: str) -> Owner:
        """Return `owner` for a path inside the prefix, and root for one outside."""
        return self.owner if self.holds(path) else ROOT

    def directory_entry(self, path: str) -> Entry:
        return directory_entry(path, owner=self.owner_of(path))

    def is_module(self, path: str) -> bool:
        """Return whether `path` is a Python source file in or below `library`."""
        return path.endswith(".py") and path.startswith(f"{self.library}/")

    def bytecode_entries(self, bytecode: Bytecode) -> Iterator[Entry]:
        """Yield a .pyc file in __pycache__ for each compiled module."""
        tag = f"cpython-{self.python_series.replace('.', '')}"
        for source, content in bytecode().items():
            directory, name = posixpath.split(source)
            path = f"{directory}/__pycache__/{name.removesuffix('.py')}.{tag}.pyc"
            yield file_entry(path, content, owner=self.owner)

    def launcher(self, name: str, module: str, function: str) -> Entry:
        """Return the script in bin/ for an entry point. Raises `BadArchive` if it is invalid."""
        is_dotted = all(re.fullmatch(r"[\w.]+", text) for text in (module, function))
        if "/" in name or package_path(name) != name or not is_dotted:
            raise BadArchive(f"the entry point {name!r} is not valid")
        text = _LAUNCHER.format(
            python=self.interpreter, module=module, head=function.split(".")[0], function=function
        )
        return file_entry(f"{PREFIX}/bin/{name}", text.encode(), 0o755, self.owner)


class Package(Protocol):
    """A package archive that can be installed as a stream of layer entries."""

    def modules(self) -> Iterator[tuple[str, bytes]]:
        """Yield the installed path and the source of each module to compile."""

    def entries(self, bytecode: Bytecode) -> Iterator[Entry]:
        """Yield the package's files as they are installed, streamed from its archive."""


def package_path(name: str) -> str:
    """Return `clean_path(name)`, but also refuse absolute paths and whiteouts."""
    if name.startswith("/") or f"/{WHITEOUT}" in f"/{name}":
        raise BadArchive(f"the path {name!r} is not allowed in a package")
    return clean_path(name)


def is_cached_bytecode(path: str) -> bool:
    return "/__pycache__/" in f"/{path}/"
