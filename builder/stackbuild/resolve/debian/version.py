"""The order of Debian versions (Debian Policy, section 5.6.12)."""

from __future__ import annotations

import itertools
import re

_RUN = re.compile(r"([^0-9]*)([0-9]*)")
_OUTCOMES = {"<<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">>": (1,)}
_END = ((0,), (0, ""))


def compare(left: str, right: str) -> int:
    """-1, 0 or 1."""
    for one, other in zip(_split(left), _split(right), strict=True):
        for first, second in itertools.zip_longest(_runs(one), _runs(other), fillvalue=_END):
            if first != second:
                return -1 if first < second else 1
    return 0


def satisfies(version: str, relation: str, bound: str) -> bool:
    return compare(version, bound) in _OUTCOMES[relation]


def _split(version: str) -> tuple[str, str, str]:
    epoch, rest = version.split(":", 1) if ":" in version else ("0", version)
    upstream, revision = rest.rsplit("-", 1) if "-" in rest else (rest, "0")
    return epoch, upstream, revision


def _runs(part: str) -> list[tuple[tuple[int, ...], tuple[int, str]]]:
    # The closing 0 is the end of the text, which sorts after a tilde and before all else.
    return [((*map(_weight, text), 0), _number(digits)) for text, digits in _RUN.findall(part)]


def _number(digits: str) -> tuple[int, str]:
    """Sorts as the number does. int() refuses very long ones."""
    digits = digits.lstrip("0")
    return len(digits), digits


def _weight(character: str) -> int:
    if character == "~":
        return -1
    return ord(character) if character.isalpha() else ord(character) + 256
