"""Reads the files of a base image that locking needs. Nothing in the image is run."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from stackbuild.archive_errors import reading
from stackbuild.oci.entries import Entry, Kind
from stackbuild.oci.layer import Layer, read_layer
from stackbuild.oci.limits import check_whole
from stackbuild.oci.tree import Tree
from stackbuild.workspace import Workspace

_KEPT_FILES = re.compile(
    r"(?:^|/)(?:os-release|dpkg/status|libc(?:\.so\.6|-[\d.]+\.so)|version\.(?:cfg|info)"
    r"|ascend_toolkit_install\.info|(?:keyrings|trusted\.gpg\.d)/[^/]+)$"
)
_MAX_FILE_BYTES = 32 << 20
_MAX_HELD_BYTES = 256 << 20
_LIBRARY_DIRECTORIES = ("lib/{}-linux-gnu", "usr/lib/{}-linux-gnu", "lib64", "usr/lib64", "usr/lib")


class BaseContents:
    """A base image's file tree, and the content of the files that describe its system."""

    def __init__(self, workspace: Workspace, layers: Sequence[Layer], name: str) -> None:
        self.tree = Tree()
        self._contents: dict[str, bytes] = {}
        self._held = 0
        with workspace.task(f"read {name}"), reading(name, "use another image"):
            for layer in layers:
                self.tree.apply(
                    self._keeping_content(read_layer(workspace.cache.blob_path(layer.sha256)))
                )

    def _keeping_content(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if entry.kind is Kind.HARDLINK and entry.link in self._contents:
                self._contents[entry.path] = self._contents[entry.link]
            elif _KEPT_FILES.search(entry.path) and entry.size <= _MAX_FILE_BYTES:
                self._held += entry.size
                check_whole("its system metadata", self._held, _MAX_HELD_BYTES)
                self._contents[entry.path] = entry.read()
            yield entry

    def has(self, path: str) -> bool:
        """Return whether `path` exists, following symlinks."""
        return self.tree.resolve(path) in self.tree.nodes

    def files(self, pattern: str) -> list[bytes]:
        """Return the content of the files that match `pattern`, which may contain one `*`.

        Only files that describe the system are found, since no others are kept in memory.
        """
        head, star, tail = pattern.partition("*")
        paths = [pattern]
        if star:
            directory, start = posixpath.split(head)
            end, _, rest = tail.partition("/")
            wanted, parent = f"{start}*{end}", self.tree.resolve(directory)
            children = (path for path in self.tree.nodes if posixpath.dirname(path) == parent)
            named = (p for p in children if fnmatch.fnmatchcase(posixpath.basename(p), wanted))
            paths = sorted(f"{path}/{rest}" for path in named)
        real = (self.tree.resolve(path) for path in paths)
        return [self._contents[p] for p in real if p in self._contents and p in self.tree.nodes]

    def texts(self, pattern: str) -> list[str]:
        """Return the same as `files`, decoded as text."""
        return [content.decode(errors="replace") for content in self.files(pattern)]

    @property
    def release(self) -> dict[str, str]:
        """The fields of the image's os-release file."""
        text = "".join([*self.texts("etc/os-release"), *self.texts("usr/lib/os-release")][:1])
        return dict(re.findall(r"""^(\w+)=["']?([\w.+-]*)""", text, re.MULTILINE | re.ASCII))

    @property
    def system(self) -> str:
        """The distribution and its version, such as ubuntu:22.04."""
        release = self.release
        version = release.get("VERSION_ID") or release.get("VERSION_CODENAME") or "unknown"
        return f"{release.get('ID', '').lower() or 'linux'}:{version}"

    def glibc(self, machine: str) -> str | None:
        """Return the glibc version for the CPU architecture `machine`, or None without glibc."""
        paths = (f"{directory.format(machine)}/libc.so.6" for directory in _LIBRARY_DIRECTORIES)
        for content in (content for path in paths for content in self.files(path)):
            if match := re.search(rb"GNU C Library [^\0\n]{0,200}? version (2\.\d+)", content):
                return match[1].decode()
        return None

    @property
    def installed(self) -> str:
        """The stanzas of the installed packages in dpkg's status file."""
        stanzas = "".join(self.texts("var/lib/dpkg/status")).split("\n\n")
        return "\n\n".join(s for s in stanzas if re.search(r"^Status: .* installed$", s, re.M))

    @property
    def archive_keys(self) -> list[bytes]:
        """The keyrings of the distribution's package archive.

        The image is pinned by its digest, so its keys are as trusted as the image itself.
        """
        distribution = self.system.partition(":")[0]
        directories = ("usr/share/keyrings/{}-archive-keyring.*", "etc/apt/trusted.gpg.d/{}-*")
        return [
            key for directory in directories for key in self.files(directory.format(distribution))
        ]
