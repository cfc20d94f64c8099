"""Makes the seed: just enough unpacked Debian packages for dpkg to run and install them all."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace

from stackbuild.archive_errors import reading
from stackbuild.fetch.downloads import Downloads
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import DebianLock
from stackbuild.oci.entries import ROOT, Entry, Kind, directory_entry, file_entry, symlink_entry
from stackbuild.packages.deb import deb_entries
from stackbuild.platforms import AMD64, Platform

_NOT_NEEDED = tuple(f"usr/share/{name}/" for name in ("doc", "info", "lintian", "locale", "man"))
_FIRST_ACCOUNTS = {
    f"usr/share/base-passwd/{name}.master": f"etc/{name}" for name in ("passwd", "group")
}


def essential_packages(debian: DebianLock) -> list[LockedFile]:
    """Return the packages of the seed.

    base-files comes first, because it has the right modes for the top-level directories.
    """
    essential = [deb for deb in debian.packages if deb.stage == 0]
    return sorted(essential, key=lambda deb: deb.name != "base-files")


def seed_entries(
    packages: Iterable[LockedFile], platform: Platform, downloads: Downloads
) -> Iterator[Entry]:
    """Yield the files of `packages`, with /bin, /sbin and /lib merged into /usr."""
    merged = ("bin", "sbin", "lib", *(["lib64"] if platform == AMD64 else []))

    def moved(path: str) -> str:
        return f"usr/{path}" if path.split("/")[0] in merged else path

    for name in merged:
        yield directory_entry(f"usr/{name}")
        yield symlink_entry(name, f"usr/{name}")
    for package in packages:
        with reading(package.filename):
            for entry in deb_entries(downloads.get(package)):
                if entry.path in _FIRST_ACCOUNTS:
                    # If these files were missing, Podman would write its own.
                    yield file_entry(_FIRST_ACCOUNTS[entry.path], entry.read())
                elif not entry.path.startswith(_NOT_NEEDED):
                    link = moved(entry.link) if entry.kind is Kind.HARDLINK else entry.link
                    # dpkg sets the owners and the special modes when it installs them.
                    mode = entry.mode & 0o1777
                    yield replace(entry, path=moved(entry.path), link=link, owner=ROOT, mode=mode)


def fakeroot_entries(
    tools: Iterable[LockedFile], directory: str, downloads: Downloads
) -> Iterator[Entry]:
    """Yield fakeroot's daemon and library from the packages `tools`, placed in `directory`."""
    for tool in tools:
        with reading(tool.filename):
            for entry in deb_entries(downloads.get(tool)):
                name = posixpath.basename(entry.path)
                if name in ("faked-sysv", "libfakeroot-sysv.so") and entry.kind is Kind.FILE:
                    yield file_entry(f"{directory}/{name}", entry.read(), 0o755, entry.owner)
