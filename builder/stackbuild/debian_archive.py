"""How Debian's servers and mirrors name their archives."""

from __future__ import annotations

import datetime

DEBIAN_SNAPSHOT = "https://snapshot.debian.org"


def snapshot_stamp(day: str) -> str:
    """Return the timestamp by which the snapshot archive names the start of an ISO date."""
    return f"{datetime.date.fromisoformat(day):%Y%m%d}T000000Z"


def security_mirror_beside(mirror: str | None) -> str | None:
    """Return .../debian-security for a mirror at .../debian, and None for any other URL."""
    root = (mirror or "").rstrip("/")
    return f"{root}-security" if root.endswith("/debian") else None
