"""Checks a .deb before dpkg installs it, because a decompression bomb would fill the disk."""

from __future__ import annotations

from pathlib import Path

from stackbuild.archive_errors import reading
from stackbuild.cache.directory import Cache
from stackbuild.cache.keys import cache_key
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.packages.deb import deb_entries


def vet_deb(cache: Cache, file: LockedFile, path: Path, *, is_in_seed: bool) -> None:
    """Read a .deb to the end, and raise `BadInput` if it is damaged or a decompression bomb.

    The data of a package in the seed is skipped, because it was checked when it was unpacked.
    """
    key = cache_key(cache, vet_deb, file.sha256)
    if cache.recall("vetted", key):
        return
    with reading(file.filename):
        for part in ("control",) if is_in_seed else ("control", "data"):
            for _ in deb_entries(path, part):
                pass
    if not is_in_seed:
        cache.remember("vetted", key, True)
