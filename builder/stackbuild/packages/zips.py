"""Opens zip files, and refuses decompression bombs before anything is decompressed."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stackbuild.oci.limits import BadArchive, check_expansion, check_whole

_LOCAL_HEADER_BYTES = 30
# With other methods, zipfile decompresses without a limit, whatever size a member states.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@contextmanager
def open_zip(source: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    """Open a zip file. Raises `BadArchive` if it is a decompression bomb.

    The check can rely on the members' stated sizes, since no reader reads beyond them.
    """
    with zipfile.ZipFile(source) as archive:
        end = unpacked = 0
        for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
            if member.compress_type not in _METHODS:
                raise BadArchive(f"{member.filename} is neither stored nor deflated")
            if member.header_offset < end:
                raise BadArchive(f"{member.filename} overlaps another member, as in a zip bomb")
            end = member.header_offset + _LOCAL_HEADER_BYTES + member.compress_size
            unpacked += member.file_size
        if end > archive.start_dir:
            raise BadArchive("its last member overlaps its index")
        check_expansion(end, unpacked)
        yield archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo | str) -> bytes:
    """Return a member's whole content. Raises `BadArchive` if it is too large."""
    member = archive.getinfo(member) if isinstance(member, str) else member
    check_whole(member.filename, member.file_size)
    with archive.open(member) as stream:
        # Without a size, zipfile decompresses up to a gigabyte before it checks the stated size.
        return stream.read(member.file_size + 1)
