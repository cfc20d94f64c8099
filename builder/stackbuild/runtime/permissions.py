"""Gives a sandbox's user only the permissions that an engine would give it.

In the sandbox, that user owns every file. So the owner's bits of each directory are replaced by the
bits that really apply. Otherwise a program that writes to /var/log would pass its tests there, and
fail in Docker.
"""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Collection
from pathlib import Path

from stackbuild.oci.entries import Kind
from stackbuild.oci.tree import Node, Tree

_READ, _WRITE = 4, 2
# An overlay must copy a file in order to change its mode.
_MAX_COPIED_BYTES = 16 << 20


def restrict(tree: Tree, uid: int, groups: Collection[int], files: Path, upper: Path) -> None:
    """Apply the permissions of `uid` to the image `tree`, which is unpacked in `files`.

    The changes are made in `upper`, which is an overlay's upper directory or `files` itself. To
    save time, a file in a directory that the user cannot write to is changed only if it is private.
    """

    def bits_of(node: Node) -> int:
        shift = 6 if node.owner[0] == uid else 3 if node.owner[1] in groups else 0
        return node.mode >> shift & 7

    modes, is_writable = {"": 0o555}, {"": False}
    for path, node in sorted(tree.nodes.items()):
        parent, bits = posixpath.dirname(path), bits_of(node)
        # A path that leads through a link has no directory of its own in `upper`.
        if not path or parent not in is_writable or os.path.islink(f"{files}/{path}"):
            continue
        mode = node.mode & 0o1077 | bits << 6
        if node.kind is Kind.DIRECTORY:
            (upper / path).mkdir(exist_ok=True)
            modes[path], is_writable[path] = mode, bool(bits & _WRITE)
        elif not bits & _READ or (is_writable[parent] and not bits & _WRITE):
            if upper == files:
                modes[path] = mode
            elif node.size <= _MAX_COPIED_BYTES and os.access(files / path, os.R_OK):
                shutil.copy2(files / path, upper / path)
                modes[path] = mode
    for path, mode in sorted(modes.items(), reverse=True):
        os.chmod(upper / path, mode)
