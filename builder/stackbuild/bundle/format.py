"""Defines the bundle format: the manifest, and the path of each input in the archive."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, model_validator

from stackbuild.oci.entries import Entry, Kind
from stackbuild.stack import values
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import is_local
from stackbuild.stack.validation import Model

BUNDLE_FORMAT = 1
# In every format version, this is the first member, and it has the key `format`.
MANIFEST = "stackbuild-bundle.json"
MANIFEST_HASH = "stackbuild-bundle.sha256"
STACK = "stack.yaml"
LOCK = "stack.lock"
BLOBS = "blobs/"

DIRECTORY = "folder"
FILE = "sha256:"
LINK = "link:"


class BundleManifest(Model):
    """The first member of a bundle, which lists all the others."""

    format: int = BUNDLE_FORMAT
    # The version of stackbuild that wrote the bundle.
    stackbuild: values.ExactVersion
    # The build id of each platform that the bundle has files for.
    platforms: Annotated[dict[values.PlatformName, values.Sha256], Field(min_length=1)]
    # The `fingerprint` of each member that follows the manifest and its hash.
    members: dict[str, str]

    @model_validator(mode="after")
    def _check_members(self) -> BundleManifest:
        """Reject members that could lead outside the bundle, and require a stack and a lock.

        An input must not itself be a symlink: a build would follow it, perhaps to the host's files.
        """
        for path, mark in self.members.items():
            if path.count("/") > 2:
                is_valid = self.members.get(posixpath.dirname(path)) == DIRECTORY
            else:
                is_valid = not mark.startswith(LINK)
            if not is_valid:
                raise ValueError(f"{path} is not a valid path for an input")
        if not all(self.members.get(name, "").startswith(FILE) for name in (STACK, LOCK)):
            raise ValueError("it lists no stack or no lock")
        return self


def fingerprint(entry: Entry, sha256: str) -> str:
    """Return the manifest's value for `entry`. For a file, `sha256` is the hash of its content."""
    marks = {Kind.FILE: FILE + sha256, Kind.DIRECTORY: DIRECTORY, Kind.SYMLINK: LINK + entry.link}
    return marks.get(entry.kind, "")


@dataclass(frozen=True)
class Input:
    """A local path that a stack refers to."""

    key: Literal["files", "facts", "pip", "project"]
    index: int
    # The path as it is written in the stack.
    written: str

    @property
    def place(self) -> str:
        """The input's path in the bundle.

        Each input has its own directory, because the original paths may be absolute, overlap, or
        contain the stack file itself.
        """
        name = posixpath.basename(posixpath.normpath(self.written))
        return f"inputs/{self.key}-{self.index}/{'directory' if name in ('', '.', '..') else name}"


def inputs_named(stack: Stack) -> list[Input]:
    """Return the local paths under the stack's `files`, `facts`, `packages.pip` and `project`."""
    return [
        *(Input("files", n, copy.source) for n, copy in enumerate(stack.files) if not copy.is_url),
        *(Input("facts", n, text) for n, text in enumerate(stack.facts)),
        *(Input("pip", n, t) for n, t in enumerate(stack.packages.pip) if is_local(t)),
        *([Input("project", 0, stack.project.path)] if stack.project else []),
    ]
