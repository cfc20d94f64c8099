"""Makes git repositories, and serves them on loopback with git's plain HTTP protocol."""

import os
from pathlib import Path

from tests.support.commands import run
from tests.support.importing import write

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


def git(directory, *arguments, **options):
    return run("git", "-C", directory, *_IDENTITY, *arguments, **options).stdout.strip()


def commit(directory, files, day="2024-01-01"):
    """Add `files` to the repository in `directory`, which is created if needed. Return the hash."""
    write(files, directory)
    git(directory, "init", "--quiet", "--initial-branch=main")
    git(directory, "add", "--all")
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T12:00:00Z")
    git(directory, "commit", "--quiet", "--no-gpg-sign", "--message=change", env=dates)
    return git(directory, "rev-parse", "HEAD")


def serve(server, directory):
    """Publish the repository as it is now, and return its URL."""
    git(directory, "update-server-info")
    link = server.root / f"{Path(directory).name}.git"
    if not link.exists():
        link.symlink_to(os.path.abspath(Path(directory, ".git")))
    return f"{server.url}/{link.name}"


def package(name, version="1.0", requires=()):
    """Return the files of a package that setuptools can build."""
    arguments = f"name={name!r}, version={version!r}, install_requires={list(requires)!r}"
    return {
        "setup.py": f"from setuptools import setup\nsetup({arguments}, py_modules=[{name!r}])\n",
        f"{name}.py": f"VERSION = {version!r}\n",
    }
