"""The things in a layer, and reading them from a tar."""

from __future__ import annotations

import enum
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO

from stackbuild.fileio import chunks

WHITEOUT = ".wh."
OPAQUE_WHITEOUT = ".wh..wh..opq"

Owner = tuple[int, int]
ROOT: Owner = (0, 0)


class BadArchive(ValueError):
    """An archive is damaged, or would write outside its target."""


class Kind(enum.Enum):
    FILE = tarfile.REGTYPE
    FOLDER = tarfile.DIRTYPE
    SYMLINK = tarfile.SYMTYPE
    HARDLINK = tarfile.LNKTYPE


@dataclass(frozen=True)
class Deflated:
    """Content that is already a raw deflate stream, which a gzip layer can take as it is."""

    stream: Iterable[bytes]
    crc32: int


@dataclass(frozen=True, slots=True)
class Entry:
    """`path` has no leading slash. Streamed content must be read before the next entry is."""

    path: str
    kind: Kind
    mode: int
    owner: Owner = ROOT
    size: int = 0
    content: Iterable[bytes] | Deflated = ()
    link: str = ""

    def chunks(self) -> Iterable[bytes]:
        assert not isinstance(self.content, Deflated), "only a layer writer reads deflated content"
        return self.content

    def without_content(self) -> Entry:
        return replace(self, content=())

    def read(self) -> bytes:
        return b"".join(self.chunks())


def file_entry(path: str, content: bytes, mode: int = 0o644, owner: Owner = ROOT) -> Entry:
    return Entry(path, Kind.FILE, mode, owner, len(content), (content,))


def folder_entry(path: str, mode: int = 0o755, owner: Owner = ROOT) -> Entry:
    return Entry(path, Kind.FOLDER, mode, owner)


def symlink_entry(path: str, target: str, owner: Owner = ROOT) -> Entry:
    return Entry(path, Kind.SYMLINK, 0o777, owner, link=target)


def plain_mode(mode: int) -> int:
    """The mode without what depends on someone's umask."""
    return 0o755 if mode & 0o100 else 0o644


def clean_path(name: str) -> str:
    """A member's name as a path below the root; "" for the root itself."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts or "\0" in name:
        raise BadArchive(f"the path {name!r} climbs out of the archive")
    return "/".join(parts)


def read_tar(stream: IO[bytes]) -> Iterator[Entry]:
    """The entries of an uncompressed tar, in one pass. Devices and pipes are left out."""
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16, encoding="utf-8") as tar:
        # On an empty stream, next() raises before Python 3.11.
        is_empty = tar.offset == 0
        while not is_empty and (member := tar.next()):
            # tarfile would otherwise keep every header in memory.
            tar.members.clear()  # type: ignore[attr-defined]
            path, mode = clean_path(member.name), member.mode & 0o7777
            owner = (member.uid, member.gid)
            if not path:
                continue
            if member.isdir():
                yield folder_entry(path, mode, owner)
            elif member.issym():
                yield symlink_entry(path, member.linkname, owner)
            elif member.islnk():
                yield Entry(path, Kind.HARDLINK, mode, owner, link=clean_path(member.linkname))
            elif member.isreg() and (content := tar.extractfile(member)):
                yield Entry(path, Kind.FILE, mode, owner, member.size, chunks(content))
