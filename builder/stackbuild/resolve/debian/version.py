"""Compares Debian versions (Debian Policy, section 5.6.12)."""

from __future__ import annotations

import itertools
import re

_RUN = re.compile(r"([^0-9]*)([0-9]*)")
_OUTCOMES = {"<<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">>": (1,)}
_END = ((0,), (0, ""))


def compare(left: str, right: str) -> int:
    """Return -1, 0 or 1 if `left` is older than, equal to or newer than `right`."""
    for one, other in zip(_split(left), _split(right), strict=True):
        for first, second in itertools.zip_longest(_runs(one), _runs(other), fillvalue=_END):
            if first != second:
                return -1 if first < second else 1
    return 0


def satisfies(version: str, relation: str, bound: str) -> bool:
    """Return whether `version` meets `bound` under an operator such as `>=` or `<<`."""
    return compare(version, bound) in _OUTCOMES[relation]


def _split(version: str) -> tuple[str, str, str]:
    epoch, rest = version.split(":", 1) if ":" in version else ("0", version)
    upstream, revision = rest.rsplit("-", 1) if "-" in rest else (rest, "0")
    return epoch, upstream, revision


def _runs(part: str) -> list[tuple[tuple[int, ...], tuple[int, str]]]:
    # The final 0 marks the end of the text, which sorts after a tilde and before anything else.
    return [((*map(_weight, text), 0), _number(digits)) for text, digits in _RUN.findall(part)]


def _number(digits: str) -> tuple[int, str]:
    """Return a key that sorts like the number. int() would refuse a very long one."""
    digits = digits.lstrip("0")
    return len(digits), digits


def _weight(character: str) -> int:
    if character == "~":
        return -1
    return ord(character) if character.isalpha() else ord(character) + 256
