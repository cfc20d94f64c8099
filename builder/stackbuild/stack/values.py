"""The types of the values in a stack file. Each is validated and normalised."""

from __future__ import annotations

import datetime
import posixpath
import re
from typing import Annotated
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BeforeValidator, WithJsonSchema

from stackbuild.findings import nearest, redact
from stackbuild.oci.reference import NAME_PATTERN, BadReference, parse_reference
from stackbuild.platforms import parse_platform
from stackbuild.stack.validation import Invalid

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# With its escapes, a value must fit on a Dockerfile's line of 64 KiB.
MAX_TEXT_BYTES = 30_000

UNQUOTED = WithJsonSchema({"type": ["string", "number"]})
_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})


def shown(text: str) -> str:
    """Quote a user's value for a message, shortened and with credentials removed."""
    text = redact(text[:1000])
    quoted = repr(text if len(text) <= 80 else text[:77] + "...")
    return f"{quoted}, with its curly quotes," if re.search("[\u2018-\u201d]", text) else quoted


def matching(pattern: str, what: str, fix: str, *, lower: bool = True) -> AfterValidator:
    """Return a validator that accepts text that matches `pattern`.

    The text is stripped and, with `lower`, lowercased. Other text is reported as not being `what`.
    """

    def check(text: str) -> str:
        cleaned = text.strip().lower() if lower else text.strip()
        if len(cleaned) > 200 or not re.fullmatch(pattern, cleaned, re.ASCII):
            raise Invalid(f"{shown(text)} is not {what}", fix)
        return cleaned

    return AfterValidator(check)


def choose(text: str, what: str, spellings: dict[str, str]) -> str:
    """Return the canonical spelling of `text`. Raises `Invalid` if it is not known.

    `spellings` maps each accepted spelling to the canonical one.
    """
    if kept := spellings.get(text.strip().lower()):
        return kept
    guess = nearest(text, spellings)
    choices = ", ".join(dict.fromkeys(spellings.values()))
    hint = f"did you mean {spellings[guess]}? " if guess else ""
    raise Invalid(f"{shown(text)} is not {what}", f"{hint}use one of: {choices}")


def one_of(what: str, spellings: dict[str, str]) -> AfterValidator:
    """Return a validator that applies `choose`."""
    return AfterValidator(lambda text: choose(text, what, spellings))


def _text(text: str) -> str:
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise Invalid("it contains a NUL or half of a surrogate pair", "remove that character")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise Invalid(f"it is longer than {MAX_TEXT_BYTES:,} bytes", "put it in a file")
    return text


def one_line(text: str) -> str:
    """Return `text` stripped. Raises `Invalid` if it is empty or has several lines."""
    if CONTROL_CHARACTER.search(text.strip()) or not text.strip():
        raise Invalid(f"{shown(text)} is not one line of text", "write it on one line")
    return _text(text.strip())


def _platform(text: str) -> str:
    try:
        return str(parse_platform(text))
    except ValueError as cause:
        raise Invalid(str(cause), "use linux/amd64 or linux/arm64") from cause


def _version(text: str) -> str:
    try:
        return str(Version(text[:100]))
    except InvalidVersion as cause:
        fix = "write one exact version, such as 2.0.0"
        raise Invalid(f"{shown(text)} is not a version", fix) from cause


def _date(text: str) -> str:
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text.strip())
    try:
        year, month, day = map(int, match.groups() if match else ())
        return datetime.date(year, month, day).isoformat()
    except ValueError as cause:
        fix = "write year-month-day, such as 2023-09-28"
        raise Invalid(f"{shown(text)} is not a date", fix) from cause


def _image_path(text: str) -> str:
    text = one_line(text)
    if not text.startswith("/") or ".." in text.split("/"):
        fix = "start it with /, and leave out `..`"
        raise Invalid(f"{shown(text)} is not an absolute path in the image", fix)
    path = posixpath.normpath("/" + text.lstrip("/"))
    if path.split("/")[1] in ("proc", "sys", "dev", ".stackbuild") or "/.wh." in path:
        raise Invalid(f"{shown(text)} is a reserved path", "choose another, such as /workspace")
    return path + "/" if text.endswith("/") and path != "/" else path


def plain_address(text: str) -> str:
    """Return an http(s) URL that has no credentials. Raises `Invalid` for anything else."""
    text = text.strip()
    try:
        parts = urlsplit(text)
    except ValueError as cause:
        raise Invalid("it is not a URL", "write a full http:// or https:// URL") from cause
    if "@" in parts.netloc or parts.query:
        fix = "remove them: the stack is copied into the lock and the image"
        raise Invalid("the URL contains credentials or a query string", fix)
    is_plain = re.fullmatch(r"[\w\-.~:/%+\[\]=#]+", text, re.ASCII)
    if parts.scheme not in ("http", "https") or not parts.netloc or not is_plain:
        raise Invalid(
            f"{shown(text)} is not a plain http(s) URL", "write a full http:// or https:// URL"
        )
    return text


def package_name(text: str) -> str:
    """Return the normalised form of a package name (PEP 503)."""
    return canonicalize_name(text.strip())


def _cann_name(text: str) -> str:
    name = re.sub(r"^(cann|v)[\s_-]*", "", text.strip().lower())
    name = re.sub(r"(?<=\d)[-_]?(rc|alpha|beta)", r".\1", name)
    if not re.fullmatch(r"\d{1,3}\.\d{1,3}(\.[a-z0-9]{1,12}){0,4}", name):
        raise Invalid(f"{shown(text)} is not a CANN version", "write one such as 6.3.RC1 or 8.0.0")
    return name.upper().replace("ALPHA", "alpha").replace("BETA", "beta")


def _place(text: str) -> str:
    """Validate a path or a URL, which may contain {machine}."""
    if "://" in text:
        plain_address(text.replace("{machine}", "machine"))
    return one_line(text)


def _image_reference(text: str) -> str:
    try:
        parse_reference(text)
    except BadReference as cause:
        raise Invalid(str(cause), cause.fix) from cause
    return text.strip().removeprefix("docker://")


def listed(value: object) -> object:
    """Wrap a single string in a list, so that one item can be written without brackets."""
    return [value] if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(_text), _SCALAR]
Line = Annotated[str, AfterValidator(one_line)]
PlatformName = Annotated[str, AfterValidator(_platform)]
ExactVersion = Annotated[str, AfterValidator(_version), UNQUOTED]
Date = Annotated[str, AfterValidator(_date)]
ImagePath = Annotated[str, AfterValidator(_image_path)]
Address = Annotated[str, AfterValidator(plain_address)]
CannName = Annotated[str, AfterValidator(_cann_name), UNQUOTED]
ImageReference = Annotated[str, AfterValidator(_image_reference)]
Place = Annotated[str, AfterValidator(_place)]
Sha256 = Annotated[str, matching(r"[0-9a-f]{64}", "a sha256", "write its 64 hex digits")]
ChipName = Annotated[
    str, matching(r"\w[\w -]*", "a chip", "write one such as 910 or 910B3", lower=False), UNQUOTED
]
DriverVersion = Annotated[
    str,
    matching(r"\d+\.\d+(\.\w+)*", "a driver version", "write one such as 23.0.rc1"),
    UNQUOTED,
]
FindingCode = Annotated[
    str,
    matching(
        r"[a-z-]+|file-conflict(/[a-z0-9][\w.-]*){2}|(possible-)?secret/[\w./-]+",
        "a finding code",
        "write one such as cann-mismatch, file-conflict/PACKAGE/PACKAGE or secret/PATH",
    ),
]
Listed = BeforeValidator(listed)
StackName = Annotated[
    str, matching(NAME_PATTERN, "an image name", "use letters and digits, joined by . _ or -")
]
PythonVersion = Annotated[
    str,
    matching(r"3\.([7-9]|[1-9]\d)(\.\d{1,3})?", "Python 3.7 or later", "write 3.9 or 3.11.9"),
    UNQUOTED,
]
CondaSpec = Annotated[
    str,
    matching(
        r"[a-z0-9_][a-z0-9_.+-]*([ =<>!~][\w .*=<>!~,|+]*)?",
        "a conda-forge package",
        "write a name and an optional version, such as ffmpeg=6.1, with no channel",
    ),
]
AptPackage = Annotated[
    str,
    matching(
        r"[a-z0-9][a-z0-9.+-]+(=[\w.+~:-]+)?",
        "a Debian package",
        "write one name, such as libgl1, or name=version",
    ),
]
VariableName = Annotated[
    str,
    matching(
        r"[A-Za-z_]\w*", "an environment variable name", "use letters, digits and _", lower=False
    ),
]
AccountName = Annotated[
    str, matching(r"[a-z_][a-z0-9_-]{0,31}", "an account name", "write one such as trainer")
]
FileMode = Annotated[
    str, matching(r"0?[0-7]{3}", "a file mode", "write it in octal, such as 755"), UNQUOTED
]
