"""Installs a wheel as a stream of entries, without unpacking it."""

from __future__ import annotations

import base64
import configparser
import csv
import fnmatch
import hashlib
import io
import posixpath
import struct
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from installer.records import InvalidRecordEntry, parse_record_file
from installer.utils import parse_entrypoints

from stackbuild.fileio import CHUNK, chunks
from stackbuild.oci.entries import Deflated, Entry, Kind, file_entry
from stackbuild.oci.limits import BadArchive, check_whole
from stackbuild.packages.prefix import PREFIX, Bytecode, Prefix, is_cached_bytecode, package_path
from stackbuild.packages.zips import open_zip, read_member

# Files of at least this size are copied still compressed. Smaller ones compress better together.
COPY_FROM_BYTES = 128 << 10

_LOCAL_HEADER = struct.Struct("<4s22xHH")


class Wheel:
    """A wheel to install into `prefix`. It implements `Package`.

    `omitted` are patterns of the paths to leave out.
    """

    def __init__(self, path: Path, prefix: Prefix, omitted: Sequence[str] = ()) -> None:
        self._path = path
        self._omitted = omitted
        self._prefix = prefix

    def metadata(self) -> tuple[str, bytes]:
        """Return the path of METADATA in the wheel, and its content."""
        with open_zip(self._path) as archive:
            name = f"{_dist_info(archive)}/METADATA"
            if name not in archive.namelist():
                raise BadArchive("it has no METADATA")
            return name, read_member(archive, name)

    def modules(self) -> Iterator[tuple[str, bytes]]:
        with open_zip(self._path) as archive:
            for path, member in self._members(archive, _dist_info(archive)).items():
                if self._prefix.is_module(path):
                    yield path, read_member(archive, member)

    def entries(self, bytecode: Bytecode) -> Iterator[Entry]:
        prefix = self._prefix
        with open_zip(self._path) as archive:
            dist_info = _dist_info(archive)
            installed_info = f"{prefix.site_packages}/{dist_info}"
            known_hashes = _recorded_hashes(archive, dist_info)
            generated = {entry.path: entry for entry in self._launchers(archive, dist_info)}
            installer = f"{installed_info}/INSTALLER"
            generated[installer] = file_entry(installer, b"stackbuild\n", owner=prefix.owner)
            record: dict[str, tuple[str, str]] = {f"{installed_info}/RECORD": ("", "")}
            script_bytes = 0

            for path, member in self._members(archive, dist_info).items():
                if path in generated or path in record:
                    continue
                if path.startswith(f"{PREFIX}/bin/") and _starts_with_python(archive, member):
                    script_bytes += member.file_size
                    check_whole("its scripts directory", script_bytes)
                    _, _, body = read_member(archive, member).partition(b"\n")
                    script = f"#!{prefix.interpreter}\n".encode() + body
                    generated[path] = file_entry(path, script, 0o755, prefix.owner)
                    continue
                record[path] = (known_hashes.get(member.filename, ""), str(member.file_size))
                yield self._entry(archive, member, path)
            for entry in generated.values():
                record[entry.path] = (record_hash(entry.read()), str(entry.size))
                yield entry
        for entry in prefix.bytecode_entries(bytecode):
            record[entry.path] = ("", "")
            yield entry
        yield file_entry(f"{installed_info}/RECORD", self._record(record), owner=prefix.owner)

    def _members(self, archive: zipfile.ZipFile, dist_info: str) -> dict[str, zipfile.ZipInfo]:
        """Return the wheel's files by their installed paths, sorted by those paths."""
        prefix, project = self._prefix, dist_info.split("-")[0]
        schemes = {
            "purelib": prefix.site_packages,
            "platlib": prefix.site_packages,
            "scripts": f"{PREFIX}/bin",
            "headers": f"{PREFIX}/include/python{prefix.python_series}/{project}",
            "data": PREFIX,
        }
        members = {}
        for member in archive.infolist():
            name = package_path(member.filename)
            is_omitted = any(fnmatch.fnmatchcase(name, pattern) for pattern in self._omitted)
            if member.is_dir() or is_cached_bytecode(name) or is_omitted:
                continue
            top, *below = name.split("/", 2)
            if not top.endswith(".data") or not below:
                members[f"{prefix.site_packages}/{name}"] = member
            elif len(below) == 2 and below[0] in schemes:
                members[f"{schemes[below[0]]}/{below[1]}"] = member
            else:
                raise BadArchive(f"{name} is not in a known subdirectory of .data")
        return dict(sorted(members.items()))

    def _entry(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str) -> Entry:
        is_executable = member.external_attr >> 16 & 0o111 or path.startswith(f"{PREFIX}/bin/")
        content: Deflated | Iterator[bytes]
        if member.compress_type == zipfile.ZIP_DEFLATED and member.file_size >= COPY_FROM_BYTES:
            content = Deflated(self._compressed_chunks(member), member.CRC)
        else:
            content = _plain_chunks(archive, member)
        mode = 0o755 if is_executable else 0o644
        return Entry(path, Kind.FILE, mode, self._prefix.owner, member.file_size, content)

    def _compressed_chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        with self._path.open("rb") as stream:
            stream.seek(member.header_offset)
            header = stream.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
            magic, name_length, extra_length = _LOCAL_HEADER.unpack(header)
            if magic != b"PK\x03\x04":
                raise BadArchive(f"{member.filename} has no header")
            stream.seek(name_length + extra_length, io.SEEK_CUR)
            left = member.compress_size
            while chunk := stream.read(min(left, CHUNK // 4)):
                left -= len(chunk)
                yield chunk

    def _launchers(self, archive: zipfile.ZipFile, dist_info: str) -> list[Entry]:
        try:
            text = read_member(archive, f"{dist_info}/entry_points.txt").decode()
            points = list(parse_entrypoints(text))
        except KeyError:
            return []
        except (AssertionError, UnicodeDecodeError, configparser.Error) as cause:
            raise BadArchive("its entry_points.txt is not valid") from cause
        if dist_info.startswith("pip-"):
            # pip adds this name when it installs itself, and its wheel does not list it.
            versioned = f"pip{self._prefix.python_series}"
            points = [point for point in points if not point[0].startswith("pip3.")]
            points += [(versioned, *point[1:]) for point in points if point[0] == "pip"]
        return [self._prefix.launcher(*point[:3]) for point in points]

    def _record(self, rows: dict[str, tuple[str, str]]) -> bytes:
        site = self._prefix.site_packages
        text = io.StringIO()
        csv.writer(text).writerows(
            sorted((_relative(path, site), *row) for path, row in rows.items())
        )
        return text.getvalue().encode()


def _relative(path: str, directory: str) -> str:
    if path.startswith(f"{directory}/"):
        return path[len(directory) + 1 :]
    return posixpath.relpath(f"/{path}", f"/{directory}")


def _dist_info(archive: zipfile.ZipFile) -> str:
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise BadArchive("it is encrypted")
    tops = {name.split("/")[0] for name in archive.namelist()}
    found = [top for top in tops if top.endswith(".dist-info")]
    if len(found) != 1:
        raise BadArchive(f"it has {len(found)} .dist-info directories, but must have exactly one")
    return found[0]


def _recorded_hashes(archive: zipfile.ZipFile, dist_info: str) -> dict[str, str]:
    try:
        lines = read_member(archive, f"{dist_info}/RECORD").decode().splitlines()
        return {path: digest for path, digest, _ in parse_record_file(filter(None, lines))}
    except (KeyError, UnicodeDecodeError, InvalidRecordEntry, csv.Error) as cause:
        raise BadArchive("its RECORD is missing or not valid") from cause


def record_hash(content: bytes) -> str:
    """Return the hash of `content` in the form that RECORD uses."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return "sha256=" + digest.rstrip(b"=").decode()


def _starts_with_python(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    with archive.open(member) as stream:
        return stream.read(8) == b"#!python"


def _plain_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(member) as stream:
        yield from chunks(stream)
