"""Reads the metadata of installed Python packages. Python 3.7 has no `importlib.metadata`."""

from __future__ import annotations

import configparser
import csv
import email
import functools
import glob
import os
import re
import sys


def canonical(name: str) -> str:
    """Return a package's name in the spelling that the lock uses."""
    return re.sub(r"[-_.]+", "-", name).lower()


class Distribution:
    """An installed package, as its .dist-info directory describes it."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._metadata = email.message_from_string(self._text("METADATA").partition("\n\n")[0])
        self.site = os.path.dirname(directory)
        self.name = canonical(self._metadata.get("Name", ""))
        self.version = self._metadata.get("Version", "")

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def files(self) -> list[str]:
        """Return the paths of its files, relative to `site`."""
        return [row[0] for row in csv.reader(self._text("RECORD").splitlines()) if row]

    def console_scripts(self) -> dict[str, str]:
        """Map each of its commands to an entry point, such as "package.cli:main [extra]"."""
        parser = configparser.RawConfigParser(delimiters="=", strict=False)
        parser.optionxform = str  # type: ignore[assignment,method-assign]
        try:
            parser.read_string(self._text("entry_points.txt"))
            return dict(parser.items("console_scripts"))
        except configparser.Error:
            return {}

    def optional_requirements(self) -> set[str]:
        """Return the packages that it requires only for an extra."""
        texts = (text for text in self._metadata.get_all("Requires-Dist", ()) if "extra" in text)
        return {canonical(re.split(r"[^\w.-]", text.strip())[0]) for text in texts}

    def _text(self, name: str) -> str:
        try:
            with open(
                os.path.join(self._directory, name), encoding="utf-8", errors="replace"
            ) as file:
                return file.read()
        except FileNotFoundError:
            return ""


@functools.lru_cache(maxsize=None)
def installed() -> dict[str, Distribution]:
    """Return the packages by name. Of two copies, the one that Python imports is kept."""
    found: dict[str, Distribution] = {}
    for directory in sys.path:
        for path in sorted(glob.glob(os.path.join(glob.escape(directory), "*.dist-info"))):
            distribution = Distribution(path)
            found.setdefault(distribution.name, distribution)
    return found


@functools.lru_cache(maxsize=None)
def _owners() -> dict[str, Distribution]:
    """Map each installed file to its package."""
    return {
        os.path.realpath(distribution.site) + os.sep + path: distribution
        for distribution in installed().values()
        for path in distribution.files()
    }


def owner_of_file(path: str) -> Distribution | None:
    """Return the package that installed the file at the absolute `path`."""
    return _owners().get(os.path.realpath(path))


def owner_of_module(module: str) -> Distribution | None:
    """Return the package that has `module`, or else the one that has its nearest parent."""
    sites = {os.path.realpath(distribution.site) for distribution in installed().values()}
    parts = module.split(".")
    for length in range(len(parts), 0, -1):
        for stem in (os.path.join(site, *parts[:length]) for site in sorted(sites)):
            extensions = glob.glob(f"{glob.escape(stem)}.*so")
            for path in (f"{stem}/__init__.py", f"{stem}.py", *extensions):
                if path in _owners():
                    return _owners()[path]
    return None
