"""Models where glibc's loader looks for a library, and in which order."""

from __future__ import annotations

import enum
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from stackbuild.audit.elf import Binary
from stackbuild.audit.files import Files, LinkLoop
from stackbuild.audit.ld_config import configured_directories
from stackbuild.audit.window import BadBinary
from stackbuild.host.ld_cache import read_cache

LIBRARY_PATH = "LD_LIBRARY_PATH"


class Mechanism(enum.Enum):
    """The ways in which the loader finds a library. Each value describes one to the user."""

    PATH = "its path"
    RPATH = "the RPATH"
    LIBRARY_PATH = "LD_LIBRARY_PATH"
    RUNPATH = "the RUNPATH"
    CACHE = "ld.so.cache"
    DEFAULTS = "the default directories"
    CONFIGURATION = "ld.so.conf"
    PRELOAD = "Python code that may load it first"


@dataclass(frozen=True)
class FoundBy:
    """How the loader found a file. `owner` is the binary whose RPATH or RUNPATH led to it."""

    mechanism: Mechanism = Mechanism.PATH
    owner: str | None = None

    def __str__(self) -> str:
        return f"{self.mechanism.value} of {self.owner}" if self.owner else self.mechanism.value


@dataclass(eq=False)
class Loaded:
    """A file in a process. `binary` is None if it cannot be loaded, or if the host supplies it."""

    name: str
    # The path as it was opened, with links unresolved. $ORIGIN is its directory.
    path: str = ""
    real: str = ""
    binary: Binary | None = None
    # How the loader found this file.
    how: FoundBy = FoundBy()
    requester: Loaded | None = None
    # Whether it was opened with dlopen(). It then does not inherit the requester's RPATH.
    is_opened: bool = False
    needs: dict[str, Loaded] = field(default_factory=dict)

    @property
    def filename(self) -> str:
        return posixpath.basename(self.path or self.name)

    def chain(self) -> Iterator[Loaded]:
        """Yield this file, the file that requested it, and so on."""
        link: Loaded | None = self
        while link:
            yield link
            link = link.requester


@dataclass(frozen=True)
class Candidate:
    """A file that the loader finds under a requested name."""

    path: str
    real: str
    how: FoundBy
    # None if the file is not a valid library. `problem` then says why.
    binary: Binary | None
    problem: str = ""


class Search:
    """The loader's search rules for one file system and one set of environment variables.

    `origin` is the program's directory.
    """

    def __init__(
        self, files: Files, env: Mapping[str, str], workdir: str, machine: str, origin: str
    ) -> None:
        self.files = files
        self.machine = machine
        self._workdir = workdir
        multiarch = f"{machine}-linux-gnu"
        is_multiarch = any(files.is_directory(f"{top}/{multiarch}") for top in ("/lib", "/usr/lib"))
        self._lib = f"lib/{multiarch}" if is_multiarch else "lib64"
        self.defaults = [f"/{self._lib}", f"/usr/{self._lib}"]
        if is_multiarch:
            self.defaults += ["/lib", "/usr/lib"]
        # The entries of LD_LIBRARY_PATH, as written and as expanded.
        self.variable = re.split("[:;]", env[LIBRARY_PATH]) if env.get(LIBRARY_PATH) else []
        self.variable_directories = [self.expand(entry, origin) for entry in self.variable]
        self._cache = read_cache(files.data("/etc/ld.so.cache"), machine)
        self.configured = configured_directories(files)
        # NVIDIA's container toolkit runs ldconfig before the image's command.
        self._is_cache_rebuilt = "NVIDIA_VISIBLE_DEVICES" in env

    def expand(self, entry: str, origin: str) -> str:
        """Expand $ORIGIN, $LIB and $PLATFORM in an entry of a search path.

        An empty or relative entry is resolved against the working directory.
        """
        values = {"ORIGIN": origin, "LIB": self._lib, "PLATFORM": self.machine}
        token = r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)"
        expanded = re.sub(token, lambda match: values[match[1] or match[2]], entry)
        return posixpath.join(self._workdir, expanded)

    def candidates(
        self, name: str, requester: Loaded | None, program: Loaded
    ) -> Iterator[Candidate]:
        """Yield every file called `name` that the loader could find, in search order."""
        for how, paths in self.places(name, requester or program, program):
            for path in paths:
                try:
                    real = self.files.follow(path)
                except LinkLoop:
                    # The loader abandons this list of directories, and continues with the next.
                    break
                if real:
                    yield self.candidate(path, real, how)

    def candidate(self, path: str, real: str, how: FoundBy) -> Candidate:
        """Read the file at `real`, and record the problem if it is not a valid binary."""
        try:
            return Candidate(path, real, how, self.files.binary(real))
        except BadBinary as problem:
            return Candidate(path, real, how, None, str(problem))

    def places(
        self, name: str, requester: Loaded, program: Loaded
    ) -> Iterator[tuple[FoundBy, list[str]]]:
        """Yield each search mechanism in order, with the paths that it tries for `name`."""

        def below(directories: list[str]) -> list[str]:
            return [posixpath.join(directory, name) for directory in directories]

        if "/" in name:
            yield FoundBy(Mechanism.PATH), [self.expand(name, posixpath.dirname(requester.path))]
            return
        binary = requester.binary or Binary(self.machine)
        if binary.runpath is None:
            for holder in self._rpath_holders(requester, program):
                if holder.binary and holder.binary.runpath is None and holder.binary.rpath:
                    yield (
                        FoundBy(Mechanism.RPATH, holder.filename),
                        below(self._expand_all(holder, holder.binary.rpath)),
                    )
        yield FoundBy(Mechanism.LIBRARY_PATH), below(self.variable_directories)
        if binary.runpath:
            yield (
                FoundBy(Mechanism.RUNPATH, requester.filename),
                below(self._expand_all(requester, binary.runpath)),
            )
        cached = self._cache.get(name)
        is_default = cached and cached.startswith(
            tuple(f"{directory}/" for directory in self.defaults)
        )
        if cached and not (binary.skips_default_directories and is_default):
            yield FoundBy(Mechanism.CACHE), [cached]
        if not binary.skips_default_directories:
            yield FoundBy(Mechanism.DEFAULTS), below(self.defaults)
            if self._is_cache_rebuilt:
                yield FoundBy(Mechanism.CONFIGURATION), below(self.configured)

    def _expand_all(self, holder: Loaded, entries: str) -> list[str]:
        origin = posixpath.dirname(holder.path)
        return [self.expand(entry, origin) for entry in entries.split(":")]

    @staticmethod
    def _rpath_holders(requester: Loaded, program: Loaded) -> Iterator[Loaded]:
        for link in requester.chain():
            yield link
            if link is program:
                return
            if link.is_opened:
                break
        yield program
