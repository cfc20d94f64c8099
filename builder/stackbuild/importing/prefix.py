"""Reads a venv, a conda environment or another Python installation on this host."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stackbuild.audit.host_files import HostFiles
from stackbuild.audit.python_env import PythonEnv, find_interpreter, path_directories
from stackbuild.audit.window import BadBinary
from stackbuild.facts.tables import Facts
from stackbuild.findings import BadInput, error
from stackbuild.importing.environment import Environment
from stackbuild.importing.installed import add_cann, add_installed
from stackbuild.platforms import parse_platform


def active_python(env: Mapping[str, str]) -> Path:
    """Return the active venv or conda environment, or else the Python on PATH."""
    found = env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX")
    if found := found or find_interpreter(HostFiles(), path_directories(env)):
        return Path(found)
    message = "no environment is active, and there is no python on PATH"
    raise BadInput(error("bad-source", message, "pass an environment, a file or an image"))


def is_interpreter(path: Path) -> bool:
    """Return whether `path` is named like a Python interpreter.

    The file need not exist, since the symlink in a broken venv has no target.
    """
    return bool(re.fullmatch(r"python[\d.]*[mt]?(\.exe)?", path.name)) and not path.is_dir()


def is_prefix(directory: Path) -> bool:
    """Return whether `directory` looks like a Python installation, and not like a repository."""
    patterns = ("pyvenv.cfg", "conda-meta", "lib/python*/*-packages", "Lib/site-packages")
    return any(any(directory.glob(pattern)) for pattern in patterns)


def read_prefix(path: Path, env: Mapping[str, str], facts: Facts) -> Environment:
    """Read the environment at `path`, which is its directory or its interpreter."""
    files, absolute = HostFiles(), Path(os.path.abspath(path))
    if is_interpreter(path):
        prefix = str(absolute.parent.parent)
        interpreter = str(absolute) if files.real(str(absolute)) else None
    else:
        prefix, interpreter = str(absolute), find_interpreter(files, [f"{absolute}/bin"])
    environment = Environment(str(path), os.path.basename(prefix))
    sites = []
    if interpreter:
        python = PythonEnv(files, interpreter, env)
        sites = python.sites
        if not any(files.glob(site, "*.*-info") for site in sites):
            sites = python.abandoned_sites() or sites
        with suppress(BadBinary, ValueError):
            environment.platform = str(parse_platform(files.binary(python.real or "").machine))
    # The packages can be read even if the interpreter is missing.
    sites = sites or files.glob(prefix, "lib/python*/*-packages")
    if not (sites := sites or files.glob(prefix, "Lib/site-packages")):
        message = (
            "it is not an environment, an OCI image layout or a project that lists dependencies"
        )
        fix = "pass the directory that contains bin/python, or a file such as requirements.txt"
        raise BadInput(error("bad-source", message, fix, str(path)))
    add_installed(environment, files, sites, facts, Path(prefix))
    if recorded := re.search(
        r"^version\w* *= *(\d\.\d+)", files.text(f"{prefix}/pyvenv.cfg"), re.M
    ):
        environment.python = environment.python or recorded[1]
    add_cann(environment, files, env)
    return environment
