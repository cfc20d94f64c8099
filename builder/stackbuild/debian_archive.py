"""How Debian's servers and mirrors name their archives."""

from __future__ import annotations

import datetime

DEBIAN_SNAPSHOT = "https://snapshot.debian.org"


def snapshot_stamp(day: str) -> str:
    return f"{datetime.date.fromisoformat(day):%Y%m%d}T000000Z"


def security_mirror_beside(mirror: str | None) -> str | None:
    """Mirrors of .../debian keep the security archive at .../debian-security."""
    root = (mirror or "").rstrip("/")
    return f"{root}-security" if root.endswith("/debian") else None
