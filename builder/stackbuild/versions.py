"""Compares NVIDIA's versions: field by field, and only in the fields that both versions have."""

from __future__ import annotations

import re


def fields(version: str) -> tuple[int, ...]:
    """Return the numbers in a version, without its .post suffix."""
    return tuple(map(int, re.findall(r"\d+", version.partition(".post")[0])))


def is_older(version: str, other: str, count: int = 4) -> bool:
    """Return whether `version` is older than `other` in the first `count` fields.

    Only the fields that both have are compared, so 560 is not older than 560.28.03.
    """
    count = min(count, len(fields(version)), len(fields(other)))
    return fields(version)[:count] < fields(other)[:count]


def meets_pin(version: str, pin: str) -> bool:
    """Return whether `version` starts with the fields of `pin`.

    9.5.1.17 meets the pin 9.5.1, but 9.10 does not meet 9.1.
    """
    return f"{version}.".startswith(f"{pin}.")


def shortened(version: str, count: int) -> str:
    """Return the first `count` fields of `version`."""
    return ".".join(version.split(".")[:count])


def tagged_cuda(version: str) -> str | None:
    """Return the CUDA version in a wheel's version, such as 2.7.1+cu126 or 2.3.1.post116."""
    match = re.search(r"(?:\+cu|\.post)([1-9]\d)(\d)(?!\d)", version)
    return f"{match[1]}.{match[2]}" if match else None


def with_three_fields(version: str) -> str:
    """Return a version such as 1.10 as 1.10.0, and any other version unchanged."""
    return f"{version}.0" if re.fullmatch(r"\d+\.\d+", version) else version
