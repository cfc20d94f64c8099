"""The line of a log that shows a match, short and with no secret in it."""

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
    file: str
    line: int
    text: str
    # Month, day and time of the last stamp before it, in a form that sorts.
    time: str = ""


def line_start(block: Block, position: int) -> int:
    """A carriage return begins a line too: progress bars write it."""
    reach = max(position - 2000, 0)
    found = max(block.text.rfind(end, reach, position) for end in (b"\n", b"\r"))
    return found + 1 or reach


def excerpt_of(block: Block, file: str, start: int, end: int) -> Excerpt:
    text, first = block.text, line_start(block, start)
    before = text[first:start]
    if len(before) > _LONGEST_LINE // 2:
        # What lies further back in a long line may be the tail of a secret whose name is cut off.
        found = _ERROR_BEFORE.search(before)
        before = found[0] if found else b"... "
    after = re.split(rb"[\r\n]", text[end : end + _LONGEST_LINE])[0]
    # In pieces, so that a value which runs on into the match hides no more than itself.
    head, own, tail = (
        without_secrets(p.decode(errors="replace")) for p in (before, text[start:end], after)
    )
    room = max(_LONGEST_LINE - len(head + own), _AFTER)
    shown = without_secrets(head + own + tail[:room] + " ..." * (len(tail) > room), whole=False)
    stamps = _TIME.findall(block.lowered, max(start - 2000, 0), start)
    time = b"".join(stamps[-1]).decode() if stamps else ""
    return Excerpt(file, block.line + text.count(b"\n", 0, start), " ".join(shown.split()), time)
