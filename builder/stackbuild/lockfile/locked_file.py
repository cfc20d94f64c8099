"""A file in a lock, which is identified by its hash and does not depend on any one server."""

from __future__ import annotations

import posixpath
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import Field, model_validator

from stackbuild.oci.reference import parse_reference
from stackbuild.stack.file_sections import RepositoryName, Revision, is_safe_path
from stackbuild.stack.git_url import GitUrl, parse_git_url
from stackbuild.stack.python_sections import IndexName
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
    "git",
    "data",
    "huggingface",
    # The code of the stack's project. A plan has it, but no lock does.
    "project",
]
VENDOR_INDEXES = ("pytorch", "paddle")

_WORD = r"^[A-Za-z0-9_][A-Za-z0-9_.+!:~-]*$"
_PLAIN_PATH = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+!~-")


class LockedFile(Model):
    """A package, installer or other file that a lock pins by its SHA-256.

    `file` is usually a path below the root of `source`, which for `local` is the stack's directory.
    For `url`, it is the URL. For `vendor`, there is no URL, and the user must supply the file. For
    a vendor's index (`pytorch` or `paddle`), it is the path on that index followed by the file
    name. For `registry`, it is the repository that has the layer. For `git`, it is the repository's
    address, and the hash is that of an archive of the commit with its submodules. For
    `data`, it is the URL of an entry of `files`. For `huggingface`, it is the path in the model's
    repository, `name` is the repository with "--" for its slash, and `version` is the commit.
    """

    name: Annotated[str, Field(pattern=_WORD)]
    version: Annotated[str, Field(pattern=_WORD)]
    # The kind of place that the file comes from.
    source: Source
    # Where the file is within `source`.
    file: str
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    # The size in bytes, if it is known.
    size: Annotated[int, Field(ge=0)] | None = None
    # For `pypi`: the name of the index that it comes from, if that is not the default one.
    index: IndexName | None = None
    # For `git`: the commit, the branch or tag that it was taken from, and the package's directory.
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")] | None = None
    ref: str | None = None
    subdirectory: str | None = None
    # Set for a source whose build computes its version. The build may then give another one.
    is_version_estimated: bool | None = None

    @property
    def repository(self) -> GitUrl:
        """For `git`: the repository at the locked commit."""
        return GitUrl(self.file, self.commit, self.subdirectory)

    @property
    def filename(self) -> str:
        """The file's name without its directory. For a base image's layer, a description."""
        if self.source == "registry":
            return f"{self.name} of {self.file}"
        if self.source == "data":
            return self.name
        is_named = self.file.lower().endswith((".whl", ".run", ".zip"))
        if self.source in ("git", "project") or (self.source == "local" and not is_named):
            # The source may be a directory with any name, so make up a safe one.
            return f"{self.name}-{self.version}.source"
        name = posixpath.basename(self.file)
        return unquote(name) if self.source == "url" else name

    @property
    def is_from_vendor(self) -> bool:
        """Whether no mirror has the file, so that the user may have to supply it."""
        return self.source in ("url", "vendor", *VENDOR_INDEXES)

    @model_validator(mode="after")
    def _is_plain_path(self) -> LockedFile:
        if self.source == "registry":
            parse_reference(self.file)
            return self
        if self.source == "git":
            if not self.commit or parse_git_url(str(self.repository)) != self.repository:
                raise ValueError(f"{self.file!r} is not a repository with a commit")
            return self
        if self.source in ("data", "huggingface"):
            is_url = self.file.lower().startswith(("https://", "http://"))
            if self.size is None or not (
                is_url if self.source == "data" else is_safe_path(self.file)
            ):
                raise ValueError(f"{self.file!r} has no size, or is not a valid place for data")
            return self
        if self.subdirectory:
            raise ValueError("only a repository can have a subdirectory")
        # File names are restricted because they are written into scripts, Dockerfiles and URLs.
        parts = (
            [self.filename] if self.source in ("local", "url", "project") else self.file.split("/")
        )
        if not all(part and part[0] not in ".-" and set(part) <= _PLAIN_PATH for part in parts):
            raise ValueError(f"{self.file!r} is not a plain relative path")
        if self.source == "url" and not self.file.startswith(("https://", "http://")):
            raise ValueError(f"{self.file!r} is not a URL")
        return self


class LockedLayer(LockedFile):
    """A layer of a base image."""

    # The SHA-256 of the uncompressed layer.
    diff_id: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class LockedModel(Model):
    """The files of a model from Hugging Face, at one commit."""

    repo: RepositoryName
    # The branch, tag or commit that the stack names.
    revision: Revision
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
    files: tuple[LockedFile, ...]
