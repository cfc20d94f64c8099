"""The lock file: JSON, with one line for each locked file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

from packaging.utils import canonicalize_name
from pydantic import Field, ValidationError, model_validator

from stackbuild.findings import BadInput, error
from stackbuild.stack import values
from stackbuild.stack.validation import Model
from stackbuild.store.locked_file import LockedFile

LOCK_FORMAT = 1
MAX_BYTES = 16 << 20


class LockedDeb(LockedFile):
    # Stage 0 is the essential set. Each later one pre-depends only on those before it.
    stage: Annotated[int, Field(ge=0)]


class DebianLock(Model):
    # The first day on which the snapshot archive held these files.
    snapshot: values.Date
    packages: tuple[LockedDeb, ...]
    # The suite's own fakeroot. Scripts run under it, and it stays out of the image.
    tools: tuple[LockedFile, ...]


class PlatformLock(Model):
    debian: DebianLock
    conda: tuple[LockedFile, ...]
    wheels: tuple[LockedFile, ...]
    # CANN's installers, in the order in which they run.
    cann: tuple[LockedFile, ...] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> PlatformLock:
        for group, name in (
            (self.debian.packages, "libc6"),
            (self.debian.tools, "fakeroot"),
            (self.debian.tools, "libfakeroot"),
            (self.conda, "python"),
            (self.wheels, "pip"),
        ):
            if not any(file.name == name for file in group):
                raise ValueError(f"{name} is missing")
        return self

    @property
    def python(self) -> LockedFile:
        return next(file for file in self.conda if file.name == "python")

    @property
    def wheel_versions(self) -> dict[str, str]:
        return {canonicalize_name(file.name): file.version for file in self.wheels}


class Lock(Model):
    format: int = LOCK_FORMAT
    # The parts of the stack that were resolved. The lock is outdated when they change.
    inputs: dict[str, Any]
    platforms: Annotated[dict[values.PlatformName, PlatformLock], Field(min_length=1)]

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
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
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
    try:
        data = json.loads(content)
    except json.JSONDecodeError as cause:
        reason = "it has a merge conflict" if b"\n<<<<<<< " in content else cause.msg
        raise damaged(reason, f"{name}:{cause.lineno}") from cause
    except (ValueError, RecursionError) as cause:
        raise damaged("it is not JSON") from cause
    number = data.get("format") if isinstance(data, dict) else None
    if not isinstance(number, int):
        raise damaged("it has no format number")
    if number != LOCK_FORMAT:
        message = f"the lock has format {number}, and this release reads format {LOCK_FORMAT}"
        raise BadInput(error("bad-lock", message, "upgrade stackbuild", name))
    try:
        return Lock.model_validate(data)
    except ValidationError as cause:
        first = cause.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from cause
