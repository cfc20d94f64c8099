"""Searches a wheel's extension modules for text, reading as little of the wheel as possible."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import IO

from stackbuild.packages.zips import open_zip

_EXTENSION = re.compile(r"(.*/)?((?!lib)[^/]+|[^/]+\.(cpython-[^/.]+|abi3))\.so")
_MAX_BYTES = 128 << 20


def text_beside(source: Path | IO[bytes], marker: str, texts: Collection[str]) -> list[str]:
    """Return those of `texts` that are in the smallest extension module that contains `marker`.

    The search gives up after 128 MiB. Raises `BadArchive`.
    """
    with open_zip(source) as archive:
        modules = [one for one in archive.infolist() if _EXTENSION.fullmatch(one.filename)]
        remaining = _MAX_BYTES
        for module in sorted(modules, key=lambda one: (one.file_size, one.filename)):
            remaining -= module.file_size
            if remaining < 0:
                break
            with archive.open(module) as stream:
                content = stream.read(module.file_size)
            if marker.encode() in content:
                return [text for text in texts if text.encode() in content]
    return []
