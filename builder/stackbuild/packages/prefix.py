"""The Python installation of an image, and what a package that goes into it provides."""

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

# Waits for a package's compiled modules, and gives each by the path of its source.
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
    python_series: str
    owner: Owner = ROOT
    has_bytecode: bool = True

    @property
    def interpreter(self) -> str:
        return f"/{PREFIX}/bin/python{self.python_series}"

    @property
    def library(self) -> str:
        return f"{PREFIX}/lib/python{self.python_series}"

    @property
    def site_packages(self) -> str:
        return f"{self.library}/site-packages"

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith(f"{PREFIX}/")

    def directory_entry(self, path: str) -> Entry:
        return directory_entry(path, owner=self.owner if self.holds(path) else ROOT)

    def is_module(self, path: str) -> bool:
        return path.endswith(".py") and path.startswith(f"{self.library}/")

    def bytecode_entries(self, bytecode: Bytecode) -> Iterator[Entry]:
        tag = f"cpython-{self.python_series.replace('.', '')}"
        for source, content in bytecode().items():
            directory, name = posixpath.split(source)
            path = f"{directory}/__pycache__/{name.removesuffix('.py')}.{tag}.pyc"
            yield file_entry(path, content, owner=self.owner)

    def launcher(self, name: str, module: str, function: str) -> Entry:
        is_dotted = all(re.fullmatch(r"[\w.]+", text) for text in (module, function))
        if "/" in name or package_path(name) != name or not is_dotted:
            raise BadArchive(f"the entry point {name!r} is not valid")
        text = _LAUNCHER.format(
            python=self.interpreter, module=module, head=function.split(".")[0], function=function
        )
        return file_entry(f"{PREFIX}/bin/{name}", text.encode(), 0o755, self.owner)


class Package(Protocol):
    def modules(self) -> Iterator[tuple[str, bytes]]:
        """The installed path and the source of each module to compile."""

    def entries(self, bytecode: Bytecode) -> Iterator[Entry]:
        """The package as it is installed, streamed from its archive."""


def package_path(name: str) -> str:
    """As `clean_path`, for a package, which has no use for absolute paths and whiteouts."""
    if name.startswith("/") or f"/{WHITEOUT}" in f"/{name}":
        raise BadArchive(f"the path {name!r} is not allowed in a package")
    return clean_path(name)


def is_cached_bytecode(path: str) -> bool:
    return "/__pycache__/" in f"/{path}/"
