"""Small file helpers: atomic writes, hashing, and removing read-only directory trees."""

from __future__ import annotations

import codecs
import fcntl
import glob
import hashlib
import io
import json
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, Protocol

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CHUNK = 1 << 20
_DESCRIPTORS = "/proc/self/fd"


class Readable(Protocol):
    """Any object with a binary `read` method."""

    def read(self, size: int, /) -> bytes: ...


def chunks(stream: Readable | IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK):
        yield chunk


class _ChunkStream(io.RawIOBase):
    def __init__(self, source: Iterator[bytes]) -> None:
        self._source = source
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._source, b""))
        part, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(part)] = part
        return len(part)


def stream_of(source: Iterator[bytes]) -> IO[bytes]:
    """Wrap an iterator of chunks in a readable stream. An empty chunk ends the stream."""
    return io.BufferedReader(_ChunkStream(source))


def file_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from chunks(stream)


def sha256_of_file(path: Path) -> str:
    digest = hashlib.sha256()
    for chunk in file_chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def canonical_json(value: object) -> bytes:
    """Encode `value` as compact JSON with sorted keys, so that equal values give equal bytes."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def sha256_of_json(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing, and replace its content only if the whole block succeeds.

    A killed process leaves nothing behind. On a file system without nameless files, such as NFS,
    it leaves a hidden file, which the next writer of `path` removes.
    """
    if path.exists() and not path.is_file():
        # Renaming over a pipe or a device would replace it.
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:200]}."
    temporary = path.with_name(f"{prefix}{os.urandom(4).hex()}.tmp")
    try:
        nameless = _open_nameless(path.parent)
        with nameless or _open_named(temporary, prefix) as stream:
            yield stream
            stream.flush()
            if nameless:
                # With a directory descriptor, Python calls linkat(), which can follow this link.
                descriptor = stream.fileno()
                os.link(f"{_DESCRIPTORS}/{descriptor}", temporary, src_dir_fd=descriptor)
            else:
                # A network file system may report a full disk only now.
                os.fsync(stream.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(path, temporary)
            temporary.replace(path)
    except OSError as cause:
        if cause.filename is None or str(temporary) in (cause.filename, cause.filename2):
            cause.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _open_nameless(directory: Path) -> BinaryIO | None:
    if os.path.isdir(_DESCRIPTORS):
        with suppress(OSError):
            return open(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _open_named(temporary: Path, prefix: str) -> BinaryIO:
    """Create and lock `temporary`, and remove its like that no running process has locked."""
    for other in temporary.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError), other.open("r+b") as stream:
            # An empty file may be one that its writer is about to lock.
            if other.stat().st_size:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                other.unlink()
    created = temporary.open("xb")
    with suppress(OSError):
        fcntl.flock(created, fcntl.LOCK_EX)
    return created


@contextmanager
def removed_afterwards(path: Path) -> Iterator[None]:
    """Remove the directory tree at `path` after the block, even if this process is killed."""
    # The shell's input ends when this process does.
    command = ["/bin/sh", "-c", 'read -r line || rm -rf -- "$0"', str(path.absolute())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as remover:
        try:
            yield
        finally:
            remove_tree(path)
            remover.communicate(b"done\n")


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_writer(path) as stream:
        stream.write(content)


def remove_tree(path: Path | str) -> None:
    """Remove whatever is at `path`, read-only directories included. Links are not followed."""
    try:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
    except FileNotFoundError:
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        os.chmod(path, 0o700)
        for parent, directories, _ in os.walk(path):
            for directory in (os.path.join(parent, name) for name in directories):
                if not os.path.islink(directory):
                    os.chmod(directory, 0o700)
        shutil.rmtree(path)


def human_size(size: int) -> str:
    """Format a number of bytes for people, such as "1.5 GiB"."""
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def encoding_of(content: bytes) -> str | None:
    """Return the encoding of a text file: UTF-8, UTF-16, UTF-32 or GBK. None if it is another."""
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if content[:2].count(0) == 1:
        return "utf-16-le" if content[0] else "utf-16-be"
    with suppress(UnicodeDecodeError):
        content.decode("utf-8")
        return "utf-8-sig"
    with suppress(UnicodeDecodeError):
        wide = "".join(one for one in content.decode("gb18030") if not one.isascii())
        # Latin-1 is often valid GBK too, but then gives rare characters, which GB2312 lacks.
        common = wide.encode("gb2312", errors="ignore").decode("gb2312")
        if 2 * len(common) >= len(wide):
            return "gb18030"
    return None


def parse_toml(text: str) -> dict[str, Any]:
    data: dict[str, Any] = tomllib.loads(text)
    return data
