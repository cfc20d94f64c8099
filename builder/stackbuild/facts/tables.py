"""Loads the compatibility data: the YAML files in data/, and those that a stack adds."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from packaging.version import Version
from pydantic import Field

from stackbuild.facts.ascend import Cann, Chip, ChipLimit
from stackbuild.facts.bounds import BinaryBound, Bound
from stackbuild.facts.compilers import CompileLimit, Compiler, CompilerSwitch
from stackbuild.facts.conditional import Conditional, Device
from stackbuild.facts.cuda import CudaBuild, CudaFramework, CudnnUser, GpuFamily, Toolkit
from stackbuild.facts.linking import Import, Library, Modules, Opening, matches
from stackbuild.facts.rows import Fact, PackageFact, PackageName, Range, within
from stackbuild.stack import values
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import PipRequirement, project_of
from stackbuild.stack.python_sections import NO_FRAMEWORK, Framework
from stackbuild.stack.validation import KnownNames, Model, validate
from stackbuild.stack.yaml_reader import read_document

DATA = Path(__file__).with_name("data")

# These names are restricted because they are written into scripts, URLs and the Dockerfile.
_Word = Annotated[
    str, values.matching(r"[a-z][a-z0-9_-]*", "a plain name", "use letters, digits, _ and -")
]
_Module = Annotated[str, values.matching(r"[a-z_]\w*", "a module", "write one such as zlib")]
_BaseName = Annotated[
    str, values.matching(r"debian:\d+", "a base name", "write one such as debian:13")
]
_Glibc = Annotated[str, values.matching(r"2\.\d+", "a glibc version", "write one such as 2.36")]


class FrameworkFact(Fact):
    """A deep-learning framework that stacks can use."""

    name: _Word
    title: values.Line
    distribution: PackageName
    aliases: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ("cpu",)
    # Its usual dependencies. `import` drops these from a package list that has no metadata.
    dependencies: tuple[PackageName, ...] = ()
    # Set if the vendor tags the wheel for this one platform as `any`.
    any_wheel_is_for: values.PlatformName | None = None
    # The instruction sets that its builds need, as /proc/cpuinfo names them.
    x86_flags: tuple[str, ...] = ()


# Stands in for the framework of a stack that has none.
_NONE = FrameworkFact.model_construct(
    name=NO_FRAMEWORK, title="the stack", distribution="", devices=("cpu", "cuda"), source=""
)


class Release(PackageFact):
    """The Python, glibc and CANN versions that some releases of a package need."""

    python: Range
    glibc: Range = ""
    # The CANN that it was released with, and the internal numbers that its own check accepts.
    cann: values.CannName | None = None
    accepts: tuple[str, ...] = ()
    # True if it refuses to start on an NPU unless CANN's kernels package is installed.
    needs_kernels: bool = False


class Need(Conditional):
    """Something that a package needs and does not declare."""

    why: str
    constrain: PipRequirement | None = None
    pip: tuple[PipRequirement, ...] = ()
    apt: tuple[values.AptPackage, ...] = ()
    # Modules that Python must import when it starts, before the package can be imported.
    imports_first: tuple[_Module, ...] = ()


class Omission(Conditional):
    """Files of a wheel that are left out of the image, as patterns of paths in the wheel."""

    why: str
    paths: tuple[values.Line, ...]
    # False if the files would break the image. They are then left out even with `slim: false`.
    optional: bool = True


class Supply(Conditional):
    """Where a framework's wheel comes from, if not from the index under its usual name."""

    distribution: PackageName | None = None
    # May contain {version}, {machine}, {tag} and {cuda}.
    url: str | None = None
    # The requirements to use in place of the metadata of the wheel at `url`.
    requires: tuple[PipRequirement, ...] = ()


class Pairing(PackageFact):
    """The framework versions that a library is made for."""

    framework: str
    needs: Range


class Flaw(PackageFact):
    """A release with a known defect, which may affect only some GPUs."""

    why: str
    fix: str
    # The compute capabilities that are affected. Empty means all.
    cards: Range = ""
    # Set if only this framework is affected.
    framework: str | None = None
    # A version that locking skips unless it is pinned.
    avoid: str | None = None


class BuildNeed(PackageFact):
    """Something that a source build needs, but that its package or backend does not declare."""

    pip: tuple[PipRequirement, ...] = ()
    # {families} in a value stands for the GPU generations, such as 80;90.
    env: dict[values.VariableName, str] = Field({})


class ImportProbe(Conditional):
    """Statements that load the parts of a package that it imports lazily."""

    statements: tuple[values.Text, ...]


class Provider(Fact):
    """The package that provides modules which are not named like it."""

    package: PackageName
    modules: tuple[str, ...]


class Base(Fact):
    """A Debian release that images can start from."""

    name: _BaseName
    codename: _Word
    glibc: _Glibc
    # A day on which the snapshot archive held the release suite.
    frozen: values.Date
    has_security_updates: bool
    packages: tuple[values.AptPackage, ...]


class Facts(Model):
    """All the compatibility data. If several rows of a table match, the first is used."""

    format: Literal["1"] = "1"
    frameworks: tuple[FrameworkFact, ...] = ()
    releases: tuple[Release, ...] = ()
    needs: tuple[Need, ...] = ()
    bounds: tuple[Bound, ...] = ()
    binary_bounds: tuple[BinaryBound, ...] = ()
    omissions: tuple[Omission, ...] = ()
    supplies: tuple[Supply, ...] = ()
    pairings: tuple[Pairing, ...] = ()
    flaws: tuple[Flaw, ...] = ()
    build_needs: tuple[BuildNeed, ...] = ()
    import_probes: tuple[ImportProbe, ...] = ()
    providers: tuple[Provider, ...] = ()
    bases: tuple[Base, ...] = ()
    cann: tuple[Cann, ...] = ()
    chips: tuple[Chip, ...] = ()
    chip_limits: tuple[ChipLimit, ...] = ()
    cuda_frameworks: tuple[CudaFramework, ...] = ()
    cuda_builds: tuple[CudaBuild, ...] = ()
    cudnn_users: tuple[CudnnUser, ...] = ()
    cuda_toolkits: tuple[Toolkit, ...] = ()
    cards: tuple[GpuFamily, ...] = ()
    libraries: tuple[Library, ...] = ()
    modules: tuple[Modules, ...] = ()
    imports: tuple[Import, ...] = ()
    openings: tuple[Opening, ...] = ()
    compilers: tuple[Compiler, ...] = ()
    compile_limits: tuple[CompileLimit, ...] = ()
    compiler_switches: tuple[CompilerSwitch, ...] = ()

    def framework_names(self) -> dict[str, str]:
        """Map each accepted spelling of a framework to its name."""
        return {alias: f.name for f in self.frameworks for alias in (f.name, *f.aliases)}

    def base_names(self) -> dict[str, str]:
        """Map each accepted spelling of a base to its name, the newest base first."""
        return {
            spelling: base.name
            for base in self.bases_newest_first()
            for spelling in (base.name, f"debian:{base.codename}")
        }

    def bases_newest_first(self) -> list[Base]:
        bases = map(self.base, dict.fromkeys(base.name for base in self.bases))
        return sorted(bases, key=lambda base: Version(base.glibc), reverse=True)

    def framework(self, name: str) -> FrameworkFact:
        return next(fact for fact in (*self.frameworks, _NONE) if fact.name == name)

    def framework_of(self, package: str) -> str | None:
        """Return the name of the framework that has a wheel of this name, for any device."""
        own = (fact.name for fact in self.frameworks if fact.distribution == package)
        supplied = (row.package for row in self.supplies if row.distribution == package)
        return next(own, None) or next(supplied, None)

    def distribution(self, stack: Stack) -> str:
        """Return the name of the framework's wheel for the stack's device.

        For a range of versions, that is the name which its newest releases have.
        """
        framework = stack.framework
        named = {None, *map(project_of, stack.packages.pip)}
        rows = (
            row for row in self.supplies if row.package == framework.name and row.beside in named
        )
        for row in rows:
            is_about = (
                within(framework.version, row.versions) if framework.is_exact else not row.versions
            )
            if is_about and row.device in (None, stack.device) and row.distribution:
                return row.distribution
        return self.framework(framework.name).distribution

    def title(self, framework: Framework) -> str:
        """Return the framework's name and version for a message, such as "PyTorch 2.7.1"."""
        title = self.framework(framework.name).title
        return title if framework.is_none else f"{title} {framework.version}"

    def release(self, package: str, version: str) -> Release | None:
        return next((row for row in self.releases if row.is_about(package, version)), None)

    def library(self, name: str) -> Library | None:
        """Return what is known about the shared library with this file name."""
        return next((row for row in self.libraries if matches(name, row.names)), None)

    def base(self, name: str) -> Base:
        return next(base for base in self.bases if base.name == name)

    def base_of(self, stack: Stack) -> Base | None:
        """Return the stack's Debian release, or None if it builds on an image from a registry."""
        return self.base(stack.base) if isinstance(stack.base, str) else None


def read_facts(path: Path, known: KnownNames | None = None) -> Facts:
    """Read one file of compatibility data. Raises `BadInput` if it is not valid."""
    return validate(Facts, read_document(path), known)


def merged(files: Iterable[Facts]) -> Facts:
    """Concatenate the tables of several files, so that the rows of earlier files take priority."""
    files = list(files)
    tables = {
        table: tuple(row for facts in files for row in getattr(facts, table))
        for table in Facts.model_fields.keys() - {"format"}
    }
    return Facts().model_copy(update=tables)


def load_facts() -> Facts:
    """Return the compatibility data that is shipped with stackbuild.

    The environment variable STACKBUILD_KNOWN_BOUNDS=off leaves out bounds.yaml.
    """
    is_off = os.environ.get("STACKBUILD_KNOWN_BOUNDS", "").lower() in ("off", "false", "no", "0")
    return _shipped_facts(with_bounds=not is_off)


@functools.cache
def _shipped_facts(*, with_bounds: bool) -> Facts:
    paths = (path for path in DATA.glob("*.yaml") if with_bounds or path.name != "bounds.yaml")
    return merged(map(read_facts, sorted(paths)))


@functools.cache
def vendor_hashes() -> dict[str, str]:
    """Map the URL of each vendor file to the SHA-256 that the vendor publishes for it."""
    servers = json.loads((DATA / "vendor-hashes.json").read_bytes())
    return {
        server["url"] + path: sha256
        for server in servers
        for path, sha256 in server["files"].items()
    }
