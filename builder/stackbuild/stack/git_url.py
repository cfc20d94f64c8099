"""Parses pip's address of a git repository, such as git+https://host/tool.git@v1."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from stackbuild.stack.validation import Invalid

GIT_SCHEMES = ("https", "ssh", "http", "git", "file")

_EXAMPLE = "write one such as git+https://example.org/tool.git@v1"
_PLAIN_ADDRESS = re.compile(r"(\w[\w.-]*@)?([\w\[][\w.:\[\]-]*)?/[\w.~:/%+-]+", re.ASCII)
_PLAIN_REF = re.compile(r"\w[\w./+-]*", re.ASCII)
_PLAIN_DIRECTORY = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*", re.ASCII)


@dataclass(frozen=True)
class GitUrl:
    """A repository, with an optional branch, tag or commit, and the package's directory in it."""

    # The address as git takes it, without `git+`.
    url: str
    ref: str | None = None
    subdirectory: str | None = None
    # The package's name and extras, from `#egg=`.
    egg: str | None = None

    def __str__(self) -> str:
        ref = f"@{self.ref}" if self.ref else ""
        directory = f"#subdirectory={self.subdirectory}" if self.subdirectory else ""
        return f"git+{self.url}{ref}{directory}"


def is_git_url(text: str | None) -> bool:
    return text is not None and text.lower().startswith("git+")


def parse_git_url(text: str) -> GitUrl:
    """Parse an address that starts with `git+`. Raises `Invalid`, which never quotes it."""
    try:
        parts = urlsplit(text[len("git+") :])
    except ValueError as cause:
        raise Invalid("it is not the address of a git repository", _EXAMPLE) from cause
    if parts.password is not None or parts.query or (parts.username and parts.scheme != "ssh"):
        fix = "remove them, and give them to git through a credential helper or ~/.netrc"
        raise Invalid("the repository's address contains credentials or a query string", fix)
    path, _, ref = parts.path.partition("@")
    address = parts.netloc + path.rstrip("/")
    if parts.scheme not in GIT_SCHEMES or not _PLAIN_ADDRESS.fullmatch(address):
        raise Invalid("it is not the address of a git repository", _EXAMPLE)
    if ref and not _PLAIN_REF.fullmatch(unquote(ref)):
        raise Invalid("what follows @ is not a branch, a tag or a commit", _EXAMPLE)
    options = {key: texts[0] for key, texts in parse_qs(parts.fragment).items()}
    directory = posixpath.normpath(options.get("subdirectory", "."))
    if directory != "." and not _PLAIN_DIRECTORY.fullmatch(directory):
        raise Invalid("its subdirectory is not a plain relative path", "write one such as python")
    return GitUrl(
        url=f"{parts.scheme}://{address}",
        ref=unquote(ref) or None,
        subdirectory=None if directory == "." else directory,
        egg=options.get("egg"),
    )
