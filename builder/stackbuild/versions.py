"""NVIDIA's versions, which are compared field by field, and only as far as they are written."""

from __future__ import annotations

import re


def fields(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version.partition(".post")[0])))


def is_older(version: str, other: str, count: int = 4) -> bool:
    """In the first `count` fields. 560 is not older than 560.28.03."""
    count = min(count, len(fields(version)), len(fields(other)))
    return fields(version)[:count] < fields(other)[:count]


def meets_pin(version: str, pin: str) -> bool:
    """9.5.1.17 meets the pin 9.5.1, and 9.10 does not meet 9.1."""
    return f"{version}.".startswith(f"{pin}.")


def shortened(version: str, count: int) -> str:
    return ".".join(version.split(".")[:count])


def tagged_cuda(version: str) -> str | None:
    """From 2.7.1+cu126, or from Paddle's 2.3.1.post116."""
    match = re.search(r"(?:\+cu|\.post)([1-9]\d)(\d)(?!\d)", version)
    return f"{match[1]}.{match[2]}" if match else None
