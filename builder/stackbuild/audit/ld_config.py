"""Reads ld.so.conf, from which ldconfig makes the loader's cache."""

from __future__ import annotations

import posixpath
import re

from stackbuild.audit.files import Files


def configured_directories(files: Files) -> list[str]:
    """Return the directories in /etc/ld.so.conf and in the files that it includes, in order."""
    directories, seen = [], set()
    pending = ["include /etc/ld.so.conf"]
    while pending:
        line = pending.pop().partition("#")[0].strip()
        if not re.match(r"include\s", line):
            if line.startswith("/"):
                directories.append(line.rstrip("/"))
            continue
        patterns = (posixpath.join("/etc", pattern) for pattern in line.split()[1:])
        for path in reversed([path for pattern in patterns for path in files.glob("/", pattern)]):
            if files.real(path) not in seen:
                seen.add(files.real(path))
                pending += reversed(files.text(path).splitlines())
    return list(dict.fromkeys(directories))
