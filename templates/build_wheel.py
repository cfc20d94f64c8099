"""Unpacks a source archive and builds its wheel with pip, in a temporary root file system."""

from __future__ import annotations

import os
import sys
import tarfile
import zipfile

# The path is fixed, because compilers write it into their output.
SOURCE = "/.stackbuild/source"


def unpack(archive: str) -> str:
    """Unpack a tar or zip under SOURCE, and return its top-level directory."""
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            tar.extractall(SOURCE)
    else:
        with zipfile.ZipFile(archive) as zipped:
            for member in zipped.infolist():
                path = zipped.extract(member, SOURCE)
                if member.external_attr >> 16 & 0o100:
                    os.chmod(path, 0o755)
    directories = (os.path.join(SOURCE, name) for name in sorted(os.listdir(SOURCE)))
    return next(filter(os.path.isdir, directories))


def main() -> None:
    archive, output, *subdirectory = sys.argv[1:]
    source = os.path.join(unpack(archive), *subdirectory)
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--verbose"]
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    os.execv(sys.executable, [*pip, "wheel", *options, "--wheel-dir", output, source])


if __name__ == "__main__":
    main()
