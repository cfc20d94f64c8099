"""Rewrites the requirements in a wheel's METADATA. Source builds also run this, on Python 3.7."""

from __future__ import annotations

import re
from typing import Mapping

_REQUIREMENT = re.compile(
    rb"^(Requires-Dist: *([\w.-]+) *(?:\[[^\]]*\])?)[^;\r\n]*([^\n]*\n?)",
    re.MULTILINE | re.IGNORECASE,
)


def amended_metadata(metadata: bytes, versions: Mapping[str, str | None]) -> bytes:
    """Return METADATA that requires each package in `versions` at exactly that version.

    Environment markers are kept. For the version None, the requirement is removed.
    """

    def amend(match: re.Match[bytes]) -> bytes:
        name = re.sub(r"[-_.]+", "-", match[2].decode()).lower()
        if name not in versions:
            return match[0]
        return (
            match[1].rstrip() + f"=={versions[name]}".encode() + match[3] if versions[name] else b""
        )

    end = re.search(rb"\n(?=\r?\n)", metadata)
    length = end.end() if end else len(metadata)
    return _REQUIREMENT.sub(amend, metadata[:length]) + metadata[length:]
