"""A file named by its content, not by a server."""

from __future__ import annotations

import posixpath
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import Field, model_validator

from stackbuild.oci.reference import parse_reference
from stackbuild.stack.validation import Model

Source = Literal[
    "pypi",
    "conda-forge",
    "debian",
    "debian-security",
    "local",
    "url",
    "vendor",
    "pytorch",
    "paddle",
    "ubuntu",
    "ubuntu-ports",
    "registry",
]
VENDOR_INDEXES = ("pytorch", "paddle")

_WORD = r"^[A-Za-z0-9_][A-Za-z0-9_.+!:~-]*$"
_PLAIN_PATH = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+!~-")


class LockedFile(Model):
    """`file` is a path below the source's root, which for `local` is the stack's directory.

    For `url` it is the URL. A `vendor` file has none: the user has to bring it. For a
    vendor's index it is the part of that index, and then the file's name. For `registry`
    it is the repository that holds the layer.
    """

    name: Annotated[str, Field(pattern=_WORD)]
    version: Annotated[str, Field(pattern=_WORD)]
    source: Source
    file: str
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    size: Annotated[int, Field(ge=0)] | None = None

    @property
    def filename(self) -> str:
        if self.source == "registry":
            return f"{self.name} of {self.file}"
        is_named = self.file.lower().endswith((".whl", ".run", ".zip"))
        if self.source == "local" and not is_named:
            # It may be a directory, of any name.
            return f"{self.name}-{self.version}.source"
        name = posixpath.basename(self.file)
        return unquote(name) if self.source == "url" else name

    @property
    def is_from_vendor(self) -> bool:
        """No mirror has it, so the user may have to bring it."""
        return self.source in ("url", "vendor", *VENDOR_INDEXES)

    @model_validator(mode="after")
    def _is_plain_path(self) -> LockedFile:
        if self.source == "registry":
            parse_reference(self.file)
            return self
        # File names reach scripts, Dockerfiles and URLs.
        parts = [self.filename] if self.source in ("local", "url") else self.file.split("/")
        if not all(part and part[0] not in ".-" and set(part) <= _PLAIN_PATH for part in parts):
            raise ValueError(f"{self.file!r} is not a plain relative path")
        if self.source == "url" and not self.file.startswith(("https://", "http://")):
            raise ValueError(f"{self.file!r} is not a URL")
        return self


class LockedLayer(LockedFile):
    diff_id: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
