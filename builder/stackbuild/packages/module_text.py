"""Looks for a module, or for a name in a module, in a wheel that is not installed."""

from __future__ import annotations

import re
from pathlib import Path
from typing import IO

from stackbuild.packages.zips import open_zip

_MAX_TEXT_BYTES = 4 << 20


def mentions(source: Path | IO[bytes], module: str, name: str | None) -> bool:
    """Return whether the wheel has `module`, and `name` as its submodule or in its source text.

    This is only a hint: a star import can add a name, and a comment can mention one. Raises
    `BadArchive`.
    """
    stem = module.replace(".", "/")
    wanted = f"{stem}/{name}" if name else stem
    with open_zip(source) as archive:
        paths = archive.namelist()
        if any(path.startswith((f"{wanted}/", f"{wanted}.")) for path in paths):
            return True
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if name and path in paths:
                with archive.open(path) as stream:
                    text = stream.read(_MAX_TEXT_BYTES).decode(errors="replace")
                return bool(re.search(rf"(?<![\w.]){re.escape(name)}\b", text))
    return False
