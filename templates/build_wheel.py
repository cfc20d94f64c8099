"""Runs in a root that is thrown away: unpacks a source archive, and has pip build its wheel."""

from __future__ import annotations

import os
import sys
import tarfile
import zipfile

# One fixed place, since compilers write it into what they make.
SOURCE = "/.stackbuild/source"


def unpack(archive: str) -> str:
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
    archive, output = sys.argv[1:]
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--verbose"]
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    os.execv(sys.executable, [*pip, "wheel", *options, "--wheel-dir", output, unpack(archive)])


if __name__ == "__main__":
    main()
