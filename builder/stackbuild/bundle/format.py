"""What the writer and the reader of bundles agree on: the manifest, and where each input lies."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, model_validator

from stackbuild.oci.entries import Entry, Kind
from stackbuild.stack import values
from stackbuild.stack.model import Stack
from stackbuild.stack.validation import Model

BUNDLE_FORMAT = 1
# In every format, the first member is this one, and has the key `format`.
MANIFEST = "stackbuild-bundle.json"
MANIFEST_HASH = "stackbuild-bundle.sha256"
STACK = "stack.yaml"
LOCK = "stack.lock"
BLOBS = "blobs/"

DIRECTORY = "folder"
FILE = "sha256:"
LINK = "link:"


class BundleManifest(Model):
    format: int = BUNDLE_FORMAT
    # The version that wrote it.
    stackbuild: values.ExactVersion
    # The build id of each platform whose files it has.
    platforms: Annotated[dict[values.PlatformName, values.Sha256], Field(min_length=1)]
    # The `fingerprint` of each member that follows the manifest and its hash.
    members: dict[str, str]

    @model_validator(mode="after")
    def _leads_nowhere_else(self) -> BundleManifest:
        """A build would follow a link in an input's own place, perhaps to the host's files."""
        for path, mark in self.members.items():
            if path.count("/") > 2:
                is_sound = self.members.get(posixpath.dirname(path)) == DIRECTORY
            else:
                is_sound = not mark.startswith(LINK)
            if not is_sound:
                raise ValueError(f"{path} is not where an input can be")
        if not all(self.members.get(name, "").startswith(FILE) for name in (STACK, LOCK)):
            raise ValueError("it lists no stack or no lock")
        return self


def fingerprint(entry: Entry, sha256: str) -> str:
    """`sha256` is of a file's content."""
    marks = {Kind.FILE: FILE + sha256, Kind.DIRECTORY: DIRECTORY, Kind.SYMLINK: LINK + entry.link}
    return marks.get(entry.kind, "")


@dataclass(frozen=True)
class Input:
    """A path that a stack names."""

    key: Literal["files", "facts", "pip"]
    index: int
    written: str

    @property
    def place(self) -> str:
        """A directory each, since paths may be absolute, overlap, or hold the stack file itself."""
        name = posixpath.basename(posixpath.normpath(self.written))
        return f"inputs/{self.key}-{self.index}/{'directory' if name in ('', '.', '..') else name}"


def inputs_named(stack: Stack) -> list[Input]:
    return [
        *(Input("files", n, copy.source) for n, copy in enumerate(stack.files)),
        *(Input("facts", n, text) for n, text in enumerate(stack.facts)),
        *(Input("pip", n, t) for n, t in enumerate(stack.packages.pip) if values.is_local(t)),
    ]
