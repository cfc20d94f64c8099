"""Parses and represents the name of an image in a registry."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

NAME_PATTERN = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
DOCKER_HUB = "docker.io"

_HOST = re.compile(r"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::(\d{1,5}))?")
_REPOSITORY = re.compile(rf"{NAME_PATTERN}(?:/{NAME_PATTERN})*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class BadReference(ValueError):
    """An image name or tag is not valid. `fix` says how to correct it."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


@dataclass(frozen=True)
class Reference:
    """An image name of the form REGISTRY/REPOSITORY[:TAG][@DIGEST]."""

    registry: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        return self.name + tag + (f"@{self.digest}" if self.digest else "")

    @property
    def name(self) -> str:
        """The registry and repository, without tag or digest."""
        return f"{self.registry}/{self.repository}"

    @property
    def version(self) -> str:
        """What to request from the registry: the digest, or else the tag, or else "latest"."""
        return self.digest or self.tag or "latest"

    def tagged(self, tag: str) -> Reference:
        """Return a reference to `tag` in the same repository, without a digest."""
        return replace(self, tag=checked_tag(tag), digest=None)

    def pinned(self, digest: str) -> Reference:
        """Return a reference to `digest` in the same repository, without a tag."""
        return replace(self, tag=None, digest=digest)


def names_a_registry(text: str) -> bool:
    """Return whether an image name starts with a registry's host."""
    first, slash, _ = text.partition("/")
    is_host = first == "localhost" or ":" in first or "." in first.strip(".")
    return bool(slash) and is_host


def canonical_host(host: str) -> str:
    """Map Docker Hub's other host names to docker.io."""
    return DOCKER_HUB if host in ("index.docker.io", "registry-1.docker.io") else host


def checked_tag(tag: str) -> str:
    """Return `tag` if it is valid, and raise `BadReference` otherwise."""
    if not _TAG.fullmatch(tag):
        fix = "use at most 128 letters, digits and _ . - characters; replace + with -"
        raise BadReference(f"{tag[:140]!r} is not a valid tag", fix)
    return tag


def parse_reference(text: str) -> Reference:
    """Parse an image name as Docker does: a name without a host is on Docker Hub.

    Raises `BadReference`.
    """
    text = text.strip().removeprefix("docker://")
    form = "write REGISTRY/NAME:TAG, such as ghcr.io/team/trainer:1.0"
    name, at, digest = text.partition("@")
    # These two messages do not quote the name, since it may contain a password.
    if "://" in text or len(text) > 500:
        raise BadReference("an image name cannot be a URL or longer than 500 characters", form)
    if at and not DIGEST.fullmatch(digest):
        fix = "write @sha256: and 64 hex digits; do not put credentials in the name"
        raise BadReference("the text after @ in the image name is not a digest", fix)
    host, _, path = name.partition("/") if names_a_registry(name) else (DOCKER_HUB, "", name)
    host = canonical_host(host.lower())
    path, colon, tag = path.partition(":")
    if not (match := _HOST.fullmatch(host)) or not 0 < int(match[1] or 1) < 65536 or ".." in host:
        raise BadReference(f"{host!r} is not a valid registry address", form)
    if not _REPOSITORY.fullmatch(path) or len(f"{host}/{path}") > 255:
        fix = "write it in lower case" if _REPOSITORY.fullmatch(path.lower()) else form
        raise BadReference(f"{path!r} is not a valid repository name", fix)
    if host == DOCKER_HUB and "/" not in path:
        path = f"library/{path}"
    return Reference(host, path, checked_tag(tag) if colon else None, digest or None)
