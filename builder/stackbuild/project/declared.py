"""What a project's files declare, in the terms of a stack."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from stackbuild.findings import Finding
from stackbuild.stack.mirror_presets import PRESETS
from stackbuild.stack.python_sections import Index

_CUDA_INDEX = re.compile(r"/cu(?:da-)?([1-9]\d)\.?(\d)(?:/|$)", re.IGNORECASE)
_PUBLIC_HOSTS = {
    "pypi.org",
    "pypi.python.org",
    *(urlsplit(preset.pip).hostname for preset in PRESETS.values()),
}


@dataclass(frozen=True)
class Line:
    """An entry for a stack, and where it was written. A path in it is absolute."""

    text: str
    where: str


@dataclass
class Declared:
    """The dependencies in some files. The readers fill it in."""

    requirements: list[Line] = field(default_factory=list)
    constraints: list[Line] = field(default_factory=list)
    overrides: list[Line] = field(default_factory=list)
    excludes: list[Line] = field(default_factory=list)
    # An address here can contain credentials.
    indexes: dict[str, Index] = field(default_factory=dict)
    index_places: dict[str, str] = field(default_factory=dict)
    # The CUDA version of a vendor's index that the files name.
    cuda: str | None = None
    # Whether they pin a +cpu build of one of PyTorch's packages.
    pins_cpu_build: bool = False
    # The directory and extras of `-e .` in a requirements file.
    own_project: tuple[Path, tuple[str, ...]] | None = None
    files: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def add_index(
        self,
        name: str | None,
        url: str,
        where: str,
        packages: Iterable[str] = (),
        *,
        explicit: bool = False,
    ) -> None:
        """Record an index, unless it is a public mirror or a vendor's index for one CUDA.

        A mirror is a local setting, and a stack's `cuda` key selects the vendor's build.
        """
        packages, url = tuple(packages), url.rstrip("/")
        if cuda := cuda_in_address(url):
            if packages or not explicit:
                self.cuda = self.cuda or cuda
            return
        is_known = any(index.url == url for index in self.indexes.values())
        if is_public(url) or is_known or (explicit and not packages):
            return
        if is_cpu_index(url) and not packages:
            # It also has old copies of torch's dependencies, which must not hide the current ones.
            packages, explicit = ("torch", "torchaudio", "torchvision"), True
        name = re.sub(r"[^a-z0-9._-]", "-", (name or f"extra-{len(self.indexes) + 1}").lower())
        self.indexes[name] = Index.model_construct(url=url, packages=packages, explicit=explicit)
        self.index_places[name] = where


def cuda_in_address(address: str) -> str | None:
    """Return the CUDA version of a directory such as cu118 or cuda-11.1 in a URL or path."""
    match = _CUDA_INDEX.search(address)
    return f"{match[1]}.{match[2]}" if match else None


def is_cpu_index(address: str) -> bool:
    """Return whether a URL or path has a directory called cpu, as PyTorch's CPU index does."""
    return bool(re.search(r"(?i)/cpu(/|$)", address))


def is_public(url: str) -> bool:
    """Return whether `url` is PyPI or one of its well-known mirrors."""
    host = re.match(r"https?://([\w.-]+)(/|$)", url)
    return bool(host and host[1].lower() in _PUBLIC_HOSTS)
