"""What stackbuild reports, and the errors that carry it."""

from __future__ import annotations

import difflib
import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import ClassVar, Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES = ("error", "warning", "note")

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_URL_TOKEN = re.compile(r"(://[^/\s]+/t/)[^/\s]+")
_URL_QUERY = re.compile(r"(://[^\s?]+\?)[^\s'\"`)]+")


def redact(text: str) -> str:
    """Hide the parts of URLs that can hold a secret."""
    text = _URL_CREDENTIALS.sub("***@", text)
    return _URL_QUERY.sub(r"\1***", _URL_TOKEN.sub(r"\1***", text))


@dataclass(frozen=True)
class Finding:
    """An error, a warning or a note, with its cause and its fix.

    Credentials in URLs are masked in all of its text.
    """

    # A stable identifier, which docs/findings.md explains.
    code: str
    severity: Severity
    # What was found. The wording may change between releases.
    message: str
    # What to do about it. It may be empty.
    fix: str
    # The place that it is about, such as a file and line, or an option. It may be empty.
    where: str = ""
    # Further lines, such as an explanation or an excerpt of a log.
    detail: str = ""

    def __post_init__(self) -> None:
        for name in ("message", "fix", "where", "detail"):
            object.__setattr__(self, name, redact(getattr(self, name)))

    def __str__(self) -> str:
        place = f" {self.where}:" if self.where else ""
        lines = [f"{self.severity}[{self.code}]{place} {self.message}"]
        lines += [f"  {line}" for line in self.detail.splitlines()]
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)

    def as_json(self) -> dict[str, str]:
        """Return the finding as `--json` prints it."""
        return asdict(self)


def error(code: str, message: str, fix: str, where: str = "", detail: str = "") -> Finding:
    return Finding(code, "error", message, fix, where, detail)


def warning(code: str, message: str, fix: str, where: str = "", detail: str = "") -> Finding:
    return Finding(code, "warning", message, fix, where, detail)


def note(code: str, message: str, fix: str = "", where: str = "", detail: str = "") -> Finding:
    return Finding(code, "note", message, fix, where, detail)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is most likely a misspelling of, if there is one."""
    by_lower_case = {name.lower(): name for name in known}
    word = word.lower()[:100]
    swaps = (word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(len(word) - 1))
    matches = [swap for swap in swaps if swap in by_lower_case and word not in by_lower_case]
    matches = matches or difflib.get_close_matches(word, by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


class StackbuildError(Exception):
    """The base class of stackbuild's errors. Its attribute `findings` says what went wrong."""

    # The exit status of a command that ends with this error.
    status: ClassVar[int]

    def __init__(self, *findings: Finding) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.findings = findings


class Fault(StackbuildError):
    """Something is wrong with the stack or the image. The exit status is 1."""

    status = 1


class BadInput(StackbuildError):
    """A file or an argument is invalid. The exit status is 2."""

    status = 2


class Unavailable(StackbuildError):
    """Something necessary is missing, such as a network or a GPU. The exit status is 3."""

    status = 3


def disk_full(place: str) -> Unavailable:
    """Return the error for a disk that filled up while `place` was written."""
    fix = "free some space, or set STACKBUILD_CACHE to a directory on a larger disk, and run again"
    return Unavailable(error("disk-full", f"no space is left for {place}", fix))


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Turn an `OSError` into `Unavailable`. This also works as a decorator."""
    try:
        yield
    except OSError as cause:
        place = str(cause.filename2 or cause.filename or "the files being written")
        if cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_full(place) from cause
        message = f"{place}: {cause.strerror or cause}"
        fix = "check that the path exists and that this user has permission to use it"
        raise Unavailable(error("os-error", message, fix)) from cause
