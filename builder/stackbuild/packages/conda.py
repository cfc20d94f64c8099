"""Installs a conda package as a stream of entries. Link scripts are not run."""

from __future__ import annotations

import bz2
import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from stackbuild.oci.entries import Entry, Kind, file_entry, plain_mode, read_tar
from stackbuild.oci.limits import BadArchive, check_whole
from stackbuild.oci.vetting import package_entries
from stackbuild.packages.prefix import PREFIX, Bytecode, Prefix, is_cached_bytecode, package_path
from stackbuild.packages.zips import open_zip

# Compilers contain their build prefix, and are far larger than other files read into memory.
_MAX_RELOCATED_BYTES = 512 << 20
_INFO_FILES = ("info/index.json", "info/paths.json", "info/link.json", "info/has_prefix")
_OLD_PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3"
_CXX_LIBRARY = "lib/libstdc++.so.6"
_PRELOAD = f"""\
# A process has one libstdc++. A wheel would load Debian's, which is too old for conda's libraries.
import _ctypes; _ctypes.dlopen("/{PREFIX}/{_CXX_LIBRARY}")
"""


@dataclass(frozen=True)
class _Info:
    index: dict[str, Any]
    # For each file that contains its build prefix: that prefix, and whether the file is binary.
    placeholders: dict[str, tuple[bytes, bool]]
    entry_points: list[str]
    may_have_modules: bool


class CondaPackage:
    """A .conda or .tar.bz2 package, relocated to `prefix`. It implements `Package`."""

    def __init__(self, path: Path, prefix: Prefix) -> None:
        self._path = path
        self._prefix = prefix

    def modules(self) -> Iterator[tuple[str, bytes]]:
        if self._info.may_have_modules:
            for entry in self._files():
                if entry.kind is Kind.FILE and self._prefix.is_module(entry.path):
                    yield entry.path, entry.read()

    def entries(self, bytecode: Bytecode) -> Iterator[Entry]:
        paths = []
        for group in (self._files(), self._launchers(), self._prefix.bytecode_entries(bytecode)):
            for entry in group:
                paths.append(entry.path.removeprefix(f"{PREFIX}/"))
                yield entry
        index = self._info.index
        name = package_path(f"{index['name']}-{index['version']}-{index['build']}.json")
        record = json.dumps({**index, "channel": "conda-forge", "files": sorted(paths)}, indent=1)
        yield file_entry(f"{PREFIX}/conda-meta/{name}", record.encode(), owner=self._prefix.owner)

    def _files(self) -> Iterator[Entry]:
        for entry in package_entries(self._read("pkg"), PREFIX):
            name = package_path(entry.path)
            # The package's own bytecode depends on file times, which a layer does not keep.
            if entry.kind is Kind.DIRECTORY or name.startswith("info/") or is_cached_bytecode(name):
                continue
            entry = replace(entry, path=self._installed(name), owner=self._prefix.owner)
            if name == _CXX_LIBRARY:
                path = f"{self._prefix.site_packages}/stackbuild-libstdcxx.pth"
                yield file_entry(path, _PRELOAD.encode(), owner=self._prefix.owner)
            if entry.kind is Kind.SYMLINK:
                yield entry
                continue
            entry = replace(entry, mode=plain_mode(entry.mode))
            if entry.kind is Kind.HARDLINK:
                entry = replace(entry, link=self._installed(entry.link))
            elif name in self._info.placeholders:
                content = _relocate(
                    entry.read(_MAX_RELOCATED_BYTES), *self._info.placeholders[name]
                )
                entry = replace(entry, size=len(content), content=(content,))
            yield entry

    def _installed(self, name: str) -> str:
        top, _, below = name.partition("/")
        if self._info.index.get("noarch") == "python" and top == "site-packages":
            return f"{self._prefix.site_packages}/{below}"
        if self._info.index.get("noarch") == "python" and top == "python-scripts":
            return f"{PREFIX}/bin/{below}"
        return f"{PREFIX}/{name}"

    def _launchers(self) -> Iterator[Entry]:
        for text in self._info.entry_points:
            name, _, target = text.replace(" ", "").partition("=")
            module, _, function = target.partition(":")
            yield self._prefix.launcher(name, module, function)

    @cached_property
    def _info(self) -> _Info:
        files = {e.path: e.read() for e in self._read("info") if e.path in _INFO_FILES}
        try:
            index = json.loads(files["info/index.json"])
            if not {"name", "version", "build"} <= index.keys():
                raise BadArchive("its index.json is incomplete")
            paths = json.loads(files.get("info/paths.json", b"{}")).get("paths")
            link = json.loads(files.get("info/link.json", b"{}"))
            return _Info(
                index,
                _placeholders(paths, files.get("info/has_prefix", b"").decode()),
                link.get("noarch", {}).get("entry_points", []),
                paths is None or any(item["_path"].endswith(".py") for item in paths),
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as cause:
            raise BadArchive("its info directory is not valid") from cause

    def _read(self, part: str) -> Iterator[Entry]:
        """Yield the entries of one part of the package, "info" or "pkg".

        The older .tar.bz2 format has both parts in one tar.
        """
        with self._path.open("rb") as stream:
            is_bz2 = stream.read(3) == b"BZh"
        packed = self._path.stat().st_size
        if is_bz2:
            with bz2.open(self._path) as plain:
                yield from read_tar(cast(IO[bytes], plain), packed)
            return
        with open_zip(self._path) as archive:
            names = [n for n in archive.namelist() if posixpath.basename(n).startswith(f"{part}-")]
            if not names:
                raise BadArchive(f"it has no {part} part")
            if archive.getinfo(names[0]).flag_bits & 1:
                raise BadArchive("it is encrypted")
            with archive.open(names[0]) as compressed:
                decompressor = zstandard.ZstdDecompressor()
                yield from read_tar(
                    decompressor.stream_reader(compressed, read_across_frames=True), packed
                )


def _placeholders(paths: list[Any] | None, has_prefix: str) -> dict[str, tuple[bytes, bool]]:
    rows = [
        (item["prefix_placeholder"], item.get("file_mode"), item["_path"])
        for item in paths or []
        if item.get("prefix_placeholder")
    ]
    if paths is None:
        for words in filter(None, map(shlex.split, has_prefix.splitlines())):
            placeholder, mode, path = [_OLD_PLACEHOLDER, "text", *words][-3:]
            rows.append((placeholder, mode, path))
    return {path: (placeholder.encode(), mode == "binary") for placeholder, mode, path in rows}


def _relocate(content: bytes, placeholder: bytes, is_binary: bool) -> bytes:
    prefix = f"/{PREFIX}".encode()
    if not is_binary:
        growth = content.count(placeholder) * (len(prefix) - len(placeholder))
        check_whole(
            "a file that contains its build prefix", len(content) + growth, _MAX_RELOCATED_BYTES
        )
        return content.replace(placeholder, prefix)
    if len(placeholder) < len(prefix):
        raise BadArchive("its build prefix is too short for it to be relocated")

    # Pad each shortened C string with NULs, so that nothing after it moves.
    def shorten(match: re.Match[bytes]) -> bytes:
        return match[0].replace(placeholder, prefix).ljust(len(match[0]), b"\0")

    return re.sub(re.escape(placeholder) + rb"[^\0]*\0", shorten, content)
