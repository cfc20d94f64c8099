"""The lock file: JSON, with one line for each locked file."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Annotated, Any, Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import Field, ValidationError, model_validator

from stackbuild.findings import BadInput, error
from stackbuild.lockfile.locked_file import LockedFile, LockedLayer, LockedModel
from stackbuild.stack import cuda_values, values
from stackbuild.stack.python_sections import Framework, PackageName
from stackbuild.stack.validation import Model

# Format 2 adds `cuda`, `sources` and `toolchain`, 3 adds `base`, and 4 adds `repairs`,
# `framework`, `project`, `amendments`, `data`, `models`, named indexes and repositories. A lock is
# written in the lowest format that can hold it.
LOCK_FORMATS = (1, 2, 3, 4)
MAX_BYTES = 16 << 20
# Python needs only these Debian packages, so bytecode compilation need not wait for the base.
SYSTEM_LIBRARIES = ("libc6", "libcrypt1", "libgcc-s1", "zlib1g")


class LockedDeb(LockedFile):
    """A Debian package in a lock."""

    # The installation stage. Stage 0 is the essential set, and each later stage pre-depends only on
    # earlier ones.
    stage: Annotated[int, Field(ge=0)]


class DebianLock(Model):
    """The locked packages of a Debian system."""

    # The first day on which the snapshot archive held these files.
    snapshot: values.Date
    packages: tuple[LockedDeb, ...]
    # The release's own fakeroot packages. Scripts run under fakeroot, but it is not in the image.
    tools: tuple[LockedFile, ...]


class BaseImageLock(Model):
    """One platform of a base image from a registry, and the packages that are added to it."""

    image: values.ImageReference
    # The digest of this platform's manifest.
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    # The distribution and its version, such as ubuntu:22.04.
    system: values.Line
    glibc: values.ExactVersion
    # The CANN version in the image, "unknown" if its files do not say, or None if it has no CANN.
    cann: values.Line | None = None
    # The environment variables that the base image sets.
    env: dict[values.VariableName, str]
    layers: Annotated[tuple[LockedLayer, ...], Field(min_length=1)]
    # The apt packages that are installed on top of the base image.
    packages: tuple[LockedDeb, ...] = ()


class Override(Model):
    """A cuDNN or NCCL pin that replaces the version that other packages require."""

    package: values.Line
    version: values.ExactVersion
    # The version that the framework was built with.
    replaces: str
    # The wheels whose installed metadata is changed to accept the new version.
    required_by: tuple[str, ...] = ()


class CudaLock(Model):
    """The locked versions of CUDA, cuDNN and NCCL."""

    version: cuda_values.CudaVersion
    # None if the framework bundles its own cuDNN and does not say which version.
    cudnn: str | None = None
    # None if the framework bundles its own NCCL and does not say which version.
    nccl: str | None = None
    # Maps each CUDA library to the one package that provides it.
    providers: dict[str, str]
    overrides: tuple[Override, ...] = ()


class SourceBuild(Model):
    """A Python package that is built from source."""

    # The source archive or local source directory.
    archive: LockedFile
    # The languages that the build needs a compiler for.
    languages: tuple[Literal["c", "cuda"], ...] = ()
    # All the wheels that are installed in the build environment.
    wheels: tuple[LockedFile, ...]


class ProjectBuild(Model):
    """The build of the stack's `project`. Its code is not locked, since it changes often."""

    name: PackageName
    # The languages that the build needs a compiler for.
    languages: tuple[Literal["c", "cuda"], ...] = ()
    # All the wheels that are installed in the build environment.
    wheels: tuple[LockedFile, ...]


class Amendment(Model):
    """A package that the stack overrides or excludes, whatever other packages require."""

    package: PackageName
    # None if it is excluded.
    version: values.ExactVersion | None = None
    # The wheels whose installed metadata is changed to agree.
    required_by: tuple[str, ...] = ()


class Toolchain(Model):
    """The compilers for source builds. They are not part of the image."""

    # A Debian system with C and C++ compilers.
    debian: DebianLock | None = None
    # The conda packages of nvcc.
    conda: tuple[LockedFile, ...] = ()


class PlatformLock(Model):
    """Everything that is locked for one platform."""

    # Set if the stack builds on an image from a registry.
    base: BaseImageLock | None = None
    # The Debian system. With a `base`, it has only what the build's own tools need, and none of it
    # is in the image.
    debian: DebianLock
    # The packages from conda-forge, including Python.
    conda: tuple[LockedFile, ...]
    wheels: tuple[LockedFile, ...]
    # CANN's installers, in the order in which they run.
    cann: tuple[LockedFile, ...] | None = None
    cuda: CudaLock | None = None
    # The Python packages that are built from source.
    sources: tuple[SourceBuild, ...] | None = None
    toolchain: Toolchain | None = None
    project: ProjectBuild | None = None
    amendments: tuple[Amendment, ...] | None = None
    # The entries of the stack's `files` that are URLs.
    data: tuple[LockedFile, ...] | None = None
    models: tuple[LockedModel, ...] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> PlatformLock:
        for group, name in (
            (self.debian.packages, "libc6"),
            (self.debian.tools, "fakeroot"),
            (self.debian.tools, "libfakeroot"),
            (self.conda, "python"),
            (self.wheels, "pip"),
            *((build.wheels, "pip") for build in self.builds),
            *((self.wheels, name) for name in self.amended_wheels),
        ):
            if not any(file.name == name for file in group):
                raise ValueError(f"{name} is missing")
        return self

    @property
    def python(self) -> LockedFile:
        """The conda package of Python itself."""
        return next(file for file in self.conda if file.name == "python")

    @property
    def archives(self) -> tuple[LockedFile, ...]:
        """The source archives of the packages that are built from source."""
        return tuple(source.archive for source in self.sources or ())

    @property
    def builds(self) -> tuple[SourceBuild | ProjectBuild, ...]:
        """The builds of wheels: of the packages that have none, and of the stack's project."""
        return (*(self.sources or ()), *([self.project] if self.project else ()))

    @property
    def wheel_versions(self) -> dict[str, str]:
        """The locked version of each Python package, including those built from source."""
        return {canonicalize_name(f.name): f.version for f in (*self.wheels, *self.archives)}

    @property
    def amended_wheels(self) -> list[str]:
        """The names of the wheels whose installed requirements are changed."""
        return sorted({name for change in self._changes for name in change.required_by})

    @property
    def amended_versions(self) -> dict[str, str | None]:
        """The version that those wheels then require of each package. None removes it."""
        return {change.package: change.version for change in self._changes}

    @property
    def _changes(self) -> tuple[Override | Amendment, ...]:
        return (*(self.cuda.overrides if self.cuda else ()), *(self.amendments or ()))

    @property
    def needs_format_4(self) -> bool:
        """Whether this part has anything that the formats before 4 cannot hold."""
        has_new_keys = (one.index or one.commit or one.is_version_estimated for one in self.files)
        return bool(
            self.project or self.amendments or self.data or self.models or any(has_new_keys)
        )

    @property
    def cuda_version(self) -> str | None:
        """The locked CUDA version, or None if the stack does not use CUDA."""
        return self.cuda.version if self.cuda else None

    @property
    def cann_version(self) -> str | None:
        """The version of CANN, from the installers or the base image, or None without CANN."""
        return self.cann[0].version if self.cann else self.base.cann if self.base else None

    @property
    def installed_debs(self) -> tuple[LockedDeb, ...]:
        """The apt packages that the build installs into the image."""
        return self.base.packages if self.base else self.debian.packages

    @property
    def groups(self) -> dict[str, tuple[LockedFile, ...]]:
        """The files by group: base, pip, conda, debian, cann, data, models and build (tools)."""
        toolchain = self.toolchain or Toolchain()
        tools = [wheel for build in self.builds for wheel in build.wheels]
        tools += [*toolchain.conda, *(toolchain.debian.packages if toolchain.debian else ())]
        installed = {*self.wheels, *self.installed_debs}
        return {
            "base": self.base.layers if self.base else (),
            "pip": (*self.wheels, *self.archives),
            "conda": self.conda,
            "debian": self.installed_debs,
            "cann": self.cann or (),
            "data": self.data or (),
            "models": tuple(file for model in self.models or () for file in model.files),
            "build": tuple(dict.fromkeys(file for file in tools if file not in installed)),
        }

    @property
    def files(self) -> tuple[LockedFile, ...]:
        """Every file that a build may download, without duplicates."""
        grouped = (file for group in self.groups.values() for file in group)
        every = (*grouped, *self.debian.packages, *self.debian.tools)
        return tuple({file.sha256: file for file in every}.values())


RepairKind = Literal["constraint", "pip", "apt"]


class Repair(Model):
    """A change that `repair` made to the stack's requirements, and the error that it cures."""

    # `constraint` bounds a package's version. `pip` and `apt` add a package.
    kind: RepairKind
    # Such as "numpy<2.0.0", "setuptools" or "libgl1".
    requirement: values.Line
    cures: str
    # The versions of the packages that failed without it. It is dropped when one of them changes.
    needed_by: dict[str, str] = Field({})

    def __hash__(self) -> int:
        return hash((self.kind, self.requirement))

    def __str__(self) -> str:
        return (
            self.requirement if self.kind == "constraint" else f"{self.requirement} ({self.kind})"
        )

    @model_validator(mode="after")
    def _names_one_package(self) -> Repair:
        pattern = r"[a-z0-9][\w.+-]*((<|==)[\w.!+-]+)?"
        if not re.fullmatch(pattern, self.requirement, re.ASCII):
            raise ValueError(f"{self.requirement!r} is not a package with at most one bound")
        if self.kind != "apt":
            Requirement(self.requirement)
        return self


class Lock(Model):
    """The content of a lock file: every file of a stack's images, pinned by its hash."""

    # The version of the lock file format.
    format: int = 1
    # The stack's settings that the lock was resolved from. The lock is outdated if they change.
    inputs: dict[str, Any]
    # The framework that was chosen, if the stack leaves it or its version open.
    framework: Framework | None = None
    # What `repair` changed so that the imports and tests pass. None if it changed nothing.
    repairs: tuple[Repair, ...] | None = None
    # The locked files of each platform, by a name such as linux/amd64.
    platforms: Annotated[dict[values.PlatformName, PlatformLock], Field(min_length=1)]

    @model_validator(mode="after")
    def _has_all_data(self) -> Lock:
        for part in self.platforms.values():
            for key, locked in {"data": part.data, "models": part.models}.items():
                wanted = self.inputs.get(key, ())
                if not isinstance(wanted, Sized) or len(wanted) != len(locked or ()):
                    raise ValueError(f"its `{key}` does not match its inputs")
        return self

    @classmethod
    def of(
        cls,
        inputs: dict[str, Any],
        platforms: dict[str, PlatformLock],
        repairs: Sequence[Repair] = (),
        framework: Framework | None = None,
    ) -> Lock:
        """Create a lock in the oldest format that can represent it."""
        parts = platforms.values()
        number = max(3 if part.base else 2 if part.cuda or part.sources else 1 for part in parts)
        if repairs or framework or any(part.needs_format_4 for part in parts):
            number = 4
        return cls(
            format=number,
            inputs=inputs,
            framework=framework,
            repairs=tuple(repairs) or None,
            platforms=platforms,
        )

    def as_bytes(self) -> bytes:
        """Return the content of the lock file."""
        return (one_file_per_line(self.model_dump(mode="json", exclude_none=True)) + "\n").encode()


def one_file_per_line(value: object, indent: str = "") -> str:
    """Format `value` as indented JSON, with each locked file on one line for readable diffs."""
    inner = indent + "  "
    if isinstance(value, dict) and value and "sha256" not in value:
        rows = [
            f"{inner}{json.dumps(key)}: {one_file_per_line(item, inner)}"
            for key, item in value.items()
        ]
        return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        rows = [inner + one_file_per_line(item, inner) for item in value]
        return "[\n" + ",\n".join(rows) + f"\n{indent}]"
    return json.dumps(value)


def read_lock(path: Path) -> Lock:
    """Read a lock file. Raises `BadInput` if it is not valid."""
    with path.open("rb") as stream:
        return parse_lock(stream.read(MAX_BYTES + 1), str(path))


def parse_lock(content: bytes, name: str) -> Lock:
    """Parse a lock, which messages call `name`. Raises `BadInput` if it is not valid."""

    def damaged(reason: str, where: str = name) -> BadInput:
        fix = "restore it from version control, or delete it and run `stackbuild lock`"
        return BadInput(error("bad-lock", f"the lock is damaged: {reason}", fix, where))

    if len(content) > MAX_BYTES:
        raise damaged("it is larger than 16 MiB")
    if not content.strip():
        fix = "restore it from version control; if it is a pipe, check the command that writes it"
        raise BadInput(error("bad-lock", "the lock is empty", fix, name))
    try:
        data = json.loads(content)
        # A JSON escape can produce a lone surrogate, which could not be encoded again.
        if b"\\u" in content:
            json.dumps(data, ensure_ascii=False).encode()
    except json.JSONDecodeError as cause:
        reason = "it has a merge conflict" if b"\n<<<<<<< " in content else cause.msg
        raise damaged(reason, f"{name}:{cause.lineno}") from cause
    except (ValueError, RecursionError) as cause:
        raise damaged("it is not JSON") from cause
    number = data.get("format") if isinstance(data, dict) else None
    if not isinstance(number, int):
        raise damaged("it has no format number")
    if number not in LOCK_FORMATS:
        message = f"the lock has format {number}, but this release reads up to {LOCK_FORMATS[-1]}"
        raise BadInput(error("bad-lock", message, "upgrade stackbuild", name))
    try:
        return Lock.model_validate(data)
    except ValidationError as cause:
        first = cause.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from cause
