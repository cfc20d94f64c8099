"""Quotes the log line of a match, shortened and with secrets masked."""

from __future__ import annotations

import re
from dataclasses import dataclass

from stackbuild.explain.reading import Block
from stackbuild.secrets import without_secrets

_LONGEST_LINE = 400
_AFTER = 120
_ERROR_BEFORE = re.compile(rb"[A-Z][a-z]\w{0,30}(?:Error|Exception): [^={}\n]{0,160}$")
_TIME = re.compile(rb"(?:\d{4}[-/]|[iwef])(\d\d)[-/]?(\d\d)[ t-](\d\d:\d\d:\d\d)(?:[.,](\d{3}))?")


@dataclass(frozen=True)
class Excerpt:
    """A line of a log that supports the verdict."""

    # The log's path, or "standard input".
    file: str
    # The line number, counted from 1.
    line: int
    # The line's text, shortened if it is long, and with secrets masked.
    text: str
    # The month, day and time of the last timestamp before the match, in a form that sorts.
    # Empty if there is no timestamp nearby.
    time: str = ""


def line_start(block: Block, position: int) -> int:
    """Return the offset at which the line around `position` starts.

    A carriage return starts a line too, because progress bars write it.
    """
    reach = max(position - 2000, 0)
    found = max(block.text.rfind(end, reach, position) for end in (b"\n", b"\r"))
    return found + 1 or reach


def excerpt_of(block: Block, file: str, start: int, end: int) -> Excerpt:
    """Return the excerpt for the bytes from `start` to `end` of the block."""
    text, first = block.text, line_start(block, start)
    before = text[first:start]
    if len(before) > _LONGEST_LINE // 2:
        # Cutting a long line could keep the end of a secret but lose the name that identifies it.
        found = _ERROR_BEFORE.search(before)
        before = found[0] if found else b"... "
    after = re.split(rb"[\r\n]", text[end : end + _LONGEST_LINE])[0]
    # Mask each part separately, so that a secret next to the match does not hide the match too.
    head, matched, tail = (
        without_secrets(p.decode(errors="replace")) for p in (before, text[start:end], after)
    )
    room = max(_LONGEST_LINE - len(head + matched), _AFTER)
    if len(tail) > room:
        tail = f"{tail[:room]} ..."
    shown = without_secrets(head + matched + tail, whole=False)
    timestamps = _TIME.findall(block.lowered, max(start - 2000, 0), start)
    time = b"".join(timestamps[-1]).decode() if timestamps else ""
    return Excerpt(file, block.line + text.count(b"\n", 0, start), " ".join(shown.split()), time)
