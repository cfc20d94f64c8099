"""Splits the text of a requirements file into entries and options, as pip does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import Requirement

from stackbuild.project.text import MAX_ENTRY_LENGTH, past_limit

INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url")
LINK_OPTIONS = ("-f", "--find-links")
# These change nothing in a stack, whose lock has hashes and prefers wheels anyway.
NEEDLESS_OPTIONS = ("--hash", "--require-hashes", "--trusted-host", "--prefer-binary")
ADDRESS = re.compile(r"[\w+]+://|(?i:file:|git[+@])|[./~]|[A-Za-z]:[\\/]|[\w.-]+[/\\]")

_OPTION = re.compile(r"(--[A-Za-z-]+|-[A-Za-z])[\s=]*(.*)")


def entries_of(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each entry's line number, its text with continuations joined, and its comments."""
    first, continues = 0, False
    parts: list[str] = []
    comments: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line:
            continues = False
            continue
        code, *comment = re.split(r"(?:^|\s)#", line, maxsplit=1)
        if code.strip():
            if parts and not continues:
                yield first, "".join(parts), comments
                parts, comments = [], []
            first = first if parts else number
            parts.append(code.rstrip().removesuffix("\\"))
        continues = code.rstrip().endswith("\\")
        if parts:
            comments += comment
    if parts:
        yield first, "".join(parts), comments


def split_options(entry: str, where: str) -> tuple[str, list[tuple[str, str]]]:
    """Return an entry's requirement, which may be empty, and its options with their values."""
    words = [word.strip() for word in re.split(r"\s(?=--[A-Za-z]|-[fi]\s)", entry.strip())]
    if max(map(len, words)) > MAX_ENTRY_LENGTH:
        raise past_limit(f"an entry of more than {MAX_ENTRY_LENGTH:,} characters", where)
    options = [
        (match[1].lower(), match[2].strip("\"'"))
        for match in map(_OPTION.fullmatch, words)
        if match
    ]
    return "" if _OPTION.fullmatch(words[0]) else words[0], options


def requirement_in(text: str) -> Requirement | None:
    """Parse a requirement in any letter case. Return None if it is invalid or too long."""
    if len(text) > MAX_ENTRY_LENGTH:
        return None
    if "://" not in text:
        # Letter case matters only in the values of these two markers.
        text = re.sub(r"(platform_system\W+)linux", r"\1Linux", text.lower())
        text = re.sub(r"(python_implementation\W+)cpython", r"\1CPython", text)
    with suppress(ValueError, RecursionError):
        return Requirement(text)
    return None
