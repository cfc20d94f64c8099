"""Reads text files in any common encoding and with any line endings."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import IO

from stackbuild.fileio import encoding_of
from stackbuild.findings import BadInput, error

# The total for all files of one import. A requirements file with hashes can exceed 1 MiB.
MAX_BYTES = 4 << 20
MAX_FILES = 100
MAX_LINES = 100_000
MAX_BOUNDS = 20
MAX_ENTRIES = 5_000
MAX_ENTRY_LENGTH = 2_000

_INVISIBLE = re.compile(r"[\ufeff\u200b-\u200f\u2060\x1a]|\x1b\[[0-9;]{0,20}m")


def past_limit(what: str, where: str) -> BadInput:
    """Return the error for a source that exceeds an input limit."""
    fix = "pass a list of packages, such as the output of `pip freeze`"
    return BadInput(error("input-limit", what, fix, where))


class Texts:
    """Reads the text files of one import, and enforces the limits on their size and number."""

    def __init__(self) -> None:
        self._bytes = self._files = 0

    def of_file(self, path: Path) -> str:
        try:
            with path.open("rb") as stream:
                return self.of_stream(stream, str(path))
        except OSError as cause:
            message = f"cannot be read: {cause.strerror}"
            raise BadInput(error("unreadable", message, "check the path", str(path))) from cause

    def of_stream(self, stream: IO[bytes], name: str) -> str:
        content = stream.read(MAX_BYTES - self._bytes + 1)
        self._bytes += len(content)
        self._files += 1
        if self._bytes > MAX_BYTES or self._files > MAX_FILES:
            raise past_limit(f"more than 4 MiB or {MAX_FILES} files, counting included files", name)
        text = content.decode(encoding_of(content) or "latin-1", errors="replace")
        if "\0" in text:
            raise BadInput(error("encoding", "not a text file", "save it as UTF-8", name))
        # NFKC turns no-break spaces, and the full-width signs of a Chinese keyboard, into ASCII.
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
        text = re.sub(r"\r\r?\n|\r", "\n", text)
        if text.count("\n") > MAX_LINES:
            raise past_limit(f"more than {MAX_LINES:,} lines", name)
        return text
