"""Finds secrets in the files and texts that go into an image. No result holds a secret's value.

A certain match stops a build, so these rules accept placeholders and judge by content. The rules
of `secrets` mask whatever might be a secret, where a false match costs nothing.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stackbuild.secrets import SECRET_NAME

# Only this much of each text file is searched.
MAX_SCANNED_BYTES = 4 << 20


@dataclass(frozen=True)
class Suspect:
    """Something that is a secret, or that only looks like one."""

    # Such as "a private key".
    what: str
    is_certain: bool
    line: int = 1


# Each form has a text that it must contain, which is much quicker to search for than its pattern.
_FORMS = (
    (
        "a private key",
        "PRIVATE KEY",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:\s|\\[rn]|[\w-]{1,20}: .{0,80}\n){1,50}[A-Za-z0-9+/]{32}",
    ),
    (
        "a private key",
        "PuTTY-User-Key-File",
        r"PuTTY-User-Key-File-\d: (?s:.){1,2000}Private-Lines",
    ),
    ("a Hugging Face token", "hf_", r"hf_[A-Za-z0-9]{30,40}\b"),
    ("a GitHub token", "gh", r"gh[pousr]_[A-Za-z0-9]{36,255}\b"),
    ("a GitHub token", "github_pat_", r"github_pat_\w{60,255}\b"),
    ("a GitLab token", "glpat-", r"glpat-[\w-]{20}"),
    ("a PyPI token", "pypi-AgE", r"pypi-AgE[\w-]{50}"),
    ("a Slack token", "xox", r"xox[abp]-\d{8,}-[\w-]{16}"),
    ("a Weights & Biases key", "wandb_v1_", r"wandb_v1_\w{60}"),
    ("an API key", "sk-", r"sk-(?:(?:proj|ant|svcacct)-[\w-]{40}|[A-Za-z0-9]{32,64}\b)"),
    # A signed URL shows the id of its key, but not the key.
    ("an AWS access key", "AKIA", r"AKIA(?<!Credential=AKIA)(?<!KeyId=AKIA)[A-Z0-9]{16}\b"),
)
_MADE_UP = re.compile(r"(?i)x{8}|0{12}|example|your")
# fsspec writes a repository as github://OWNER:NAME@COMMIT, and a URL may list several hosts.
_URL_WITH_PASSWORD = re.compile(
    r"(?<!github)://([^\s/:@\"'`]{0,200}):(?!\d+,)([^\s/@\"'`]{1,300})@([\w.-]+)", re.ASCII
)
_REFERENCE = re.compile(r"\$[\w({]|\{.*\}|<.*>|\[.*\]|%\(|^%s$|^%\w+%$|^\*+$|\.\.\.|\\[dwS]")
_PLACEHOLDER = re.compile(
    r"(?i)(my|the|some)?[_-]?(pass(wo?r?d)?|pwd|secret|token|(api_?)?key|bar|test|x+|密码)"
    r"|.*(your|example|change_?me|placeholder|dummy).*"
)
_SETTING = re.compile(r"(?i)true|false|yes|no|on|off|none|null|empty|auto|[\d.]{1,6}|[.~]?/.*")
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0")
_ASSIGNMENT = re.compile(r"\b([A-Za-z_]\w{0,80})[ \t]*=[ \t]*[\"']?([^\s\"'#;&|]*)")
# The end of the path of each tool's credentials file, and how that file holds a secret.
_CREDENTIALS_FILES = {
    ".netrc": r"password\s+(\S+)",
    "_netrc": r"password\s+(\S+)",
    "credentials": r"aws_secret_access_key\s*=\s*(\S+)",
    ".pypirc": r"password\s*[=:][ \t]*(\S+)",
    ".npmrc": r"_(?:authToken|auth|password)\s*=\s*(\S+)",
    ".docker/config.json": r"\"(?:auth|identitytoken)\":\s*\"([^\"]+)",
    "auth.json": r"\"auth\":\s*\"([^\"]+)",
    ".kube/config": r"(?:client-key-data|token):[ \t]*(\S+)",
    "kubeconfig": r"(?:client-key-data|token):[ \t]*(\S+)",
    ".pgpass": r"(?m)^(?:[^#:\n]*:){4}(.+)",
    "kaggle.json": r"\"key\":\s*\"([^\"]+)",
    ".s3cfg": r"secret_key\s*=[ \t]*(\S+)",
    ".obsutilconfig": r"(?m)^sk=(.+)",
    "application_default_credentials.json": r"\"refresh_token\":\s*\"([^\"]+)",
}
_ENV_FILE = re.compile(r"\.env(rc|\.(?!example|sample|template|dist|default).+)?|.+\.env")
_TELLING_NAME = re.compile(
    r"\.env(\.local)?|[._]netrc|id_(rsa|dsa|ecdsa|ed25519)|.+\.(key|p12|pfx|jks|keystore)"
    r"|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|csv|txt))?"
)


def suspects_in_text(text: str, *, may_be_example: bool = False) -> Iterator[Suspect]:
    """Yield the keys and tokens of a known form in `text`, and its URLs that have a password.

    With `may_be_example`, a password such as "password" is taken for a placeholder.
    """

    def suspect(what: str, match: re.Match[str], is_certain: bool = True) -> Suspect:
        return Suspect(what, is_certain, text.count("\n", 0, match.start()) + 1)

    for what, part, pattern in _FORMS:
        if part in text:
            for match in re.finditer(pattern, text, re.ASCII):
                is_word = not text[match.start() - 1 : match.start()].isalnum()
                if is_word and not _MADE_UP.search(match[0]):
                    yield suspect(what, match)
                    break
    for match in _URL_WITH_PASSWORD.finditer(text):
        user, password, host = match.groups()
        is_example = may_be_example and (password == user or _PLACEHOLDER.fullmatch(password))
        if not is_example and not _REFERENCE.search(password):
            yield suspect("a URL with a password", match, host not in _LOCAL_HOSTS)


def looks_like_secret(name: str, value: str) -> bool:
    """Return whether a variable is named like a secret, and its value could be one."""
    return bool(SECRET_NAME.search(name)) and _could_be_secret(value)


def _could_be_secret(value: str) -> bool:
    if _REFERENCE.search(value) or _PLACEHOLDER.fullmatch(value) or _SETTING.fullmatch(value):
        return False
    return bool(value.strip())


def secret_assignments(text: str) -> Iterator[tuple[str, int]]:
    """Yield the name and the line of each NAME=value in `text` that looks like a secret."""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.lstrip().startswith("#"):
            for name, value in _ASSIGNMENT.findall(line):
                if looks_like_secret(name, value):
                    yield name, number


def suspect_in_file(path: Path) -> Suspect | None:
    """Return the strongest sign that the file at `path` holds a secret, if there is one."""
    with path.open("rb") as stream:
        start = stream.read(4096)
        is_binary = b"\0" in start
        content = b"" if is_binary else start + stream.read(MAX_SCANNED_BYTES - len(start))
    text, place = content.decode("latin-1"), path.absolute().as_posix().lower()
    suspects = [*suspects_in_text(text, may_be_example=True), *_by_name(place, text)]
    return min(suspects, key=lambda one: not one.is_certain, default=None)


def _by_name(place: str, text: str) -> Iterator[Suspect]:
    name = posixpath.basename(place)
    for ending, pattern in _CREDENTIALS_FILES.items():
        if place.endswith(f"/{ending}") and any(map(_could_be_secret, re.findall(pattern, text))):
            yield Suspect("credentials", is_certain=True)
    if _ENV_FILE.fullmatch(name):
        for variable, line in secret_assignments(text):
            yield Suspect(f"a value for {variable}", True, line)
    if _TELLING_NAME.fullmatch(name):
        yield Suspect("a name that is usual for secrets", is_certain=False)
