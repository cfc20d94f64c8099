"""Compares the installed packages with the lock."""

from __future__ import annotations

import glob
import json
import os
import platform
import re
import subprocess
import sys

from smoke_tests.context import Context
from smoke_tests.distributions import canonical, installed
from smoke_tests.failure import Failed


def installed_wheels() -> dict[str, str]:
    return {name: distribution.version for name, distribution in installed().items()}


def installed_conda() -> dict[str, str]:
    found = {}
    for path in glob.glob(os.path.join(sys.prefix, "conda-meta", "*.json")):
        with open(path, encoding="utf-8") as stream:
            record = json.load(stream)
        found[canonical(record["name"])] = record["version"]
    return {**found, "python": platform.python_version()}


def installed_debs() -> dict[str, str]:
    argv = ["/usr/bin/dpkg-query", "--show", "-f", "${db:Status-Status} ${Package} ${Version}\n"]
    rows = (line.split() for line in subprocess.check_output(argv).decode().splitlines())
    return {canonical(row[1]): row[2] for row in rows if row[0] == "installed"}


def normalized_version(version: str) -> str:
    """Return a version in a form that can be compared.

    The lock has 1.0rc1 and 2024.1.5 where metadata may have 1.0-RC.1 and 2024.01.05.
    """
    text = re.sub(r"\d+", lambda number: str(int(number.group())), version.lower().lstrip("v"))
    return re.sub(r"[-_.]?([a-z]+)[-_.]?", r"\1", text)


def check_versions(context: Context) -> str:
    problems = []
    count = 0
    groups = {"wheels": installed_wheels, "conda": installed_conda, "debian": installed_debs}
    for group, read_installed in groups.items():
        entries = context.records.locked(group)
        present = read_installed() if entries else {}
        for entry in entries:
            count += 1
            version = present.get(canonical(entry["name"]))
            if version and entry.get("is_built") and "+" not in entry["version"]:
                # A build may add a local part, such as +cu126.
                version = version.partition("+")[0]
            if version and entry.get("is_version_estimated"):
                continue
            if version is None or normalized_version(version) != normalized_version(
                entry["version"]
            ):
                state = f"{version} is installed" if version else "it is not installed"
                problems.append(f"{entry['name']} is locked at {entry['version']}, but {state}")
    if problems or not count:
        raise Failed("; ".join(problems) or "the lock is empty")
    return f"{count} packages are as locked"
