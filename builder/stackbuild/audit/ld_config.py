"""The loader's system-wide settings: ld.so.cache, and the ld.so.conf that it is made from."""

from __future__ import annotations

import posixpath
import re

from stackbuild.audit.files import Files


def configured_directories(files: Files) -> list[str]:
    directories, seen = [], set()
    pending = ["include /etc/ld.so.conf"]
    while pending:
        line = pending.pop().partition("#")[0].strip()
        if not re.match(r"include\s", line):
            directories += [line.rstrip("/")] * line.startswith("/")
            continue
        patterns = (posixpath.join("/etc", pattern) for pattern in line.split()[1:])
        for path in reversed([path for pattern in patterns for path in files.glob("/", pattern)]):
            if files.real(path) not in seen:
                seen.add(files.real(path))
                pending += reversed(files.text(path).splitlines())
    return list(dict.fromkeys(directories))
