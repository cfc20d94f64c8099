"""The lock file: JSON, with one line for each locked file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from packaging.utils import canonicalize_name
from pydantic import Field, ValidationError, model_validator

from stackbuild.findings import BadInput, error
from stackbuild.lockfile.locked_file import LockedFile, LockedLayer
from stackbuild.stack import cuda_values, values
from stackbuild.stack.validation import Model

# Format 2 adds `cuda`, `sources` and `toolchain`; 3 adds `base`. The lowest that fits is used.
LOCK_FORMATS = (1, 2, 3)
MAX_BYTES = 16 << 20
# All of Debian that Python needs, so compiling bytecode need not wait for the base.
SYSTEM_LIBRARIES = ("libc6", "libcrypt1", "libgcc-s1", "zlib1g")


class LockedDeb(LockedFile):
    # Stage 0 is the essential set. Each later one pre-depends only on those before it.
    stage: Annotated[int, Field(ge=0)]


class DebianLock(Model):
    # The first day on which the snapshot archive held these files.
    snapshot: values.Date
    packages: tuple[LockedDeb, ...]
    # The suite's own fakeroot. Scripts run under it, and it stays out of the image.
    tools: tuple[LockedFile, ...]


class BaseImageLock(Model):
    """One platform of a registry's image, and the packages that are installed on it."""

    image: values.ImageReference
    # Of this platform's manifest.
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
    # Such as ubuntu:22.04.
    system: values.Line
    glibc: values.ExactVersion
    # The CANN that it holds, or "unknown" if its files do not say which.
    cann: values.Line | None = None
    env: dict[values.VariableName, str]
    layers: Annotated[tuple[LockedLayer, ...], Field(min_length=1)]
    packages: tuple[LockedDeb, ...] = ()


class Override(Model):
    """A pin that took the place of the version that other packages ask for."""

    package: values.Line
    version: values.ExactVersion
    replaces: str
    # The wheels whose installed requirement is amended.
    required_by: tuple[str, ...] = ()


class CudaLock(Model):
    version: cuda_values.CudaVersion
    # None where the framework holds its own, and does not say which.
    cudnn: str | None = None
    nccl: str | None = None
    # For each library, the one package that has it.
    providers: dict[str, str]
    overrides: tuple[Override, ...] = ()


class SourceBuild(Model):
    archive: LockedFile
    # What it has to compile.
    languages: tuple[Literal["c", "cuda"], ...] = ()
    # All that is installed while it is built.
    wheels: tuple[LockedFile, ...]


class Toolchain(Model):
    """For source builds, and not for the image: a base with compilers, and nvcc."""

    debian: DebianLock | None = None
    conda: tuple[LockedFile, ...] = ()


class PlatformLock(Model):
    base: BaseImageLock | None = None
    # With a `base`, only what the build's own tools need: none of it is in the image.
    debian: DebianLock
    conda: tuple[LockedFile, ...]
    wheels: tuple[LockedFile, ...]
    # CANN's installers, in the order in which they run.
    cann: tuple[LockedFile, ...] | None = None
    cuda: CudaLock | None = None
    sources: tuple[SourceBuild, ...] | None = None
    toolchain: Toolchain | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> PlatformLock:
        for group, name in (
            (self.debian.packages, "libc6"),
            (self.debian.tools, "fakeroot"),
            (self.debian.tools, "libfakeroot"),
            (self.conda, "python"),
            (self.wheels, "pip"),
            *((source.wheels, "pip") for source in self.sources or ()),
            *((self.wheels, name) for name in self.amended_wheels),
        ):
            if not any(file.name == name for file in group):
                raise ValueError(f"{name} is missing")
        return self

    @property
    def python(self) -> LockedFile:
        return next(file for file in self.conda if file.name == "python")

    @property
    def archives(self) -> tuple[LockedFile, ...]:
        return tuple(source.archive for source in self.sources or ())

    @property
    def wheel_versions(self) -> dict[str, str]:
        """Of those that are built from source too."""
        return {canonicalize_name(f.name): f.version for f in (*self.wheels, *self.archives)}

    @property
    def amended_wheels(self) -> list[str]:
        overrides = self.cuda.overrides if self.cuda else ()
        return sorted({name for override in overrides for name in override.required_by})

    @property
    def cuda_version(self) -> str | None:
        return self.cuda.version if self.cuda else None

    @property
    def cann_version(self) -> str | None:
        return self.cann[0].version if self.cann else self.base.cann if self.base else None

    @property
    def installed_debs(self) -> tuple[LockedDeb, ...]:
        return self.base.packages if self.base else self.debian.packages

    @property
    def groups(self) -> dict[str, tuple[LockedFile, ...]]:
        """The files, by where they come from and what they are for."""
        toolchain = self.toolchain or Toolchain()
        tools = [wheel for source in self.sources or () for wheel in source.wheels]
        tools += [*toolchain.conda, *(toolchain.debian.packages if toolchain.debian else ())]
        installed = {*self.wheels, *self.installed_debs}
        return {
            "base": self.base.layers if self.base else (),
            "pip": (*self.wheels, *self.archives),
            "conda": self.conda,
            "debian": self.installed_debs,
            "cann": self.cann or (),
            "build": tuple(dict.fromkeys(file for file in tools if file not in installed)),
        }

    @property
    def files(self) -> tuple[LockedFile, ...]:
        """All that a build may fetch, each once."""
        grouped = (file for group in self.groups.values() for file in group)
        every = (*grouped, *self.debian.packages, *self.debian.tools)
        return tuple({file.sha256: file for file in every}.values())


class Lock(Model):
    format: int = 1
    # The parts of the stack that were resolved. The lock is outdated when they change.
    inputs: dict[str, Any]
    platforms: Annotated[dict[values.PlatformName, PlatformLock], Field(min_length=1)]

    @classmethod
    def of(cls, inputs: dict[str, Any], platforms: dict[str, PlatformLock]) -> Lock:
        parts = platforms.values()
        number = max(3 if part.base else 2 if part.cuda or part.sources else 1 for part in parts)
        return cls(format=number, inputs=inputs, platforms=platforms)

    def as_bytes(self) -> bytes:
        return (one_file_per_line(self.model_dump(mode="json", exclude_none=True)) + "\n").encode()


def one_file_per_line(value: object, indent: str = "") -> str:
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
    with path.open("rb") as stream:
        return parse_lock(stream.read(MAX_BYTES + 1), str(path))


def parse_lock(content: bytes, name: str) -> Lock:
    def damaged(reason: str, where: str = name) -> BadInput:
        fix = "restore it from version control, or delete it and run `stackbuild lock`"
        return BadInput(error("bad-lock", f"the lock is damaged: {reason}", fix, where))

    if len(content) > MAX_BYTES:
        raise damaged("it is larger than 16 MiB")
    if not content.strip():
        fix = "restore it from version control; from a pipe, check the command that fills it"
        raise BadInput(error("bad-lock", "the lock is empty", fix, name))
    try:
        data = json.loads(content)
        # An escape can spell half a character, which could not be written again.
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
        message = f"the lock has format {number}, and this release reads up to {LOCK_FORMATS[-1]}"
        raise BadInput(error("bad-lock", message, "upgrade stackbuild", name))
    try:
        return Lock.model_validate(data)
    except ValidationError as cause:
        first = cause.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from cause
