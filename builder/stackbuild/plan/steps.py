"""The steps of a plan. Each makes one layer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

from stackbuild.lockfile.locked_file import LockedFile, LockedLayer
from stackbuild.lockfile.model import DebianLock
from stackbuild.oci.entries import Owner
from stackbuild.packages.prefix import Prefix
from stackbuild.plan.user_files import Copy
from stackbuild.platforms import Platform


@dataclass(frozen=True)
class Interpreter:
    """The image's Python, with the Debian libraries that it needs in order to compile bytecode."""

    platform: Platform
    prefix: Prefix
    python: LockedFile
    libraries: tuple[LockedFile, ...]


@dataclass(frozen=True, eq=False)
class Step:
    title: str
    # The steps whose layers this one is made on top of, in their order.
    below: tuple[Step, ...]

    def identity(self) -> object:
        """Everything that the layer depends on, apart from the layers below, as JSON data."""
        raise NotImplementedError

    def downloads(self) -> tuple[LockedFile, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class BaseStep(Step):
    debian: DebianLock
    script: str

    def identity(self) -> object:
        packages = [(deb.stage, deb.sha256) for deb in self.debian.packages]
        return [packages, [tool.sha256 for tool in self.debian.tools], self.script]

    def downloads(self) -> tuple[LockedFile, ...]:
        return (*self.debian.packages, *self.debian.tools)


@dataclass(frozen=True, eq=False)
class PulledStep(Step):
    """A layer of the base image."""

    layer: LockedLayer

    def identity(self) -> object:
        return [self.layer.sha256, self.layer.diff_id]

    def downloads(self) -> tuple[LockedFile, ...]:
        return (self.layer,)


@dataclass(frozen=True, eq=False)
class PackagesStep(Step):
    """Wheels or conda packages. Where two hold one path, the later one's file is installed."""

    files: tuple[LockedFile, ...]
    prefix: Prefix
    python: LockedFile
    # For a wheel's name, the patterns of its files that stay out.
    omitted: Mapping[str, tuple[str, ...]]
    # The packages that get links under /usr/local/cuda.
    linked: frozenset[LockedFile]

    def identity(self) -> object:
        files = [(f.sha256, self.omitted.get(f.name), f in self.linked) for f in self.files]
        return [files, astuple(self.prefix), self.python.sha256]

    def downloads(self) -> tuple[LockedFile, ...]:
        return self.files


@dataclass(frozen=True, eq=False)
class AmendmentStep(PackagesStep):
    """The METADATA and RECORD of wheels that require another version of what the stack pins."""

    versions: Mapping[str, str]

    def identity(self) -> object:
        return [super().identity(), dict(self.versions)]


@dataclass(frozen=True, eq=False)
class BuiltWheelsStep(Step):
    """Installs the wheel that each step below it built from one of `archives`."""

    archives: tuple[LockedFile, ...]
    prefix: Prefix
    python: LockedFile
    # For a wheel's name, the patterns of its files that stay out.
    omitted: Mapping[str, tuple[str, ...]]
    # What the wheels' requirements are held against.
    installed: Mapping[str, str]
    markers: Mapping[str, str]

    def identity(self) -> object:
        archives = [(file.sha256, self.omitted.get(file.name)) for file in self.archives]
        return [archives, astuple(self.prefix), self.python.sha256, dict(self.installed)]


@dataclass(frozen=True, eq=False)
class ScriptStep(Step):
    name: str
    script: str
    tools: tuple[LockedFile, ...]
    # What to tell the user if it fails.
    fix: str
    # What the script finds beside it: small files by name, and installers or a source archive.
    texts: Mapping[str, str] = field(default_factory=dict)
    installers: tuple[LockedFile, ...] = ()
    # Where each of the commands that it runs was written.
    places: tuple[str, ...] = ()
    # For one that takes all cores and much memory: no two such run at once.
    is_exclusive: bool = False

    def identity(self) -> object:
        return [self.script, dict(self.texts), [file.sha256 for file in self.downloads()]]

    def downloads(self) -> tuple[LockedFile, ...]:
        return (*self.tools, *self.installers)


@dataclass(frozen=True, eq=False)
class FilesStep(Step):
    copies: tuple[Copy, ...]
    owner: Owner
    prefix: Prefix

    def identity(self) -> object:
        return [[copy.identity() for copy in self.copies], self.owner, self.prefix.owner]


@dataclass(frozen=True, eq=False)
class TextStep(Step):
    """Small files by their paths. Those that start with `#!` are executable.

    The files of the steps below it are in its layer too.
    """

    files: Mapping[str, str]

    def identity(self) -> object:
        return dict(self.files)


def mode_of_text(text: str) -> int:
    return 0o755 if text.startswith("#!") else 0o644
