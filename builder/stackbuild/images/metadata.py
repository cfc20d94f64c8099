"""Reads and writes an image's metadata: its labels, and the records under /etc/stackbuild.

This is the only module that knows their names and layout. Inside the image, the smoke tests read
the records with `smoke_tests.records`.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import BaseModel

from stackbuild import __version__
from stackbuild.findings import BadInput, error
from stackbuild.lockfile.model import Lock, PlatformLock, parse_lock
from stackbuild.oci.compression import COMPRESSOR
from stackbuild.oci.image import Image
from stackbuild.platforms import Platform
from stackbuild.stack.model import DEFAULT_BASE, Stack

BUILD_RECORD_FORMAT = 1
RECORDS = "etc/stackbuild"
STACK_PATH = f"{RECORDS}/stack.yaml"
LOCK_PATH = f"{RECORDS}/stack.lock"
BUILD_PATH = f"{RECORDS}/build.json"
SMOKE_COMMAND = "/usr/local/bin/stackbuild-smoke"

_OCI = "org.opencontainers.image."
_OWN = "stackbuild."
_WAIVER = f"{_OWN}waive."
_LABEL_OF_FIELD = {
    "title": f"{_OCI}title",
    "description": f"{_OCI}description",
    "base_name": f"{_OCI}base.name",
    "base_digest": f"{_OCI}base.digest",
    "build_id": f"{_OWN}build-id",
    "framework": f"{_OWN}framework",
    "device": f"{_OWN}device",
}
_VERSION_LABEL = f"{_OWN}version"


@dataclass(frozen=True)
class Labels:
    """An image's labels. A field is None if the image does not have that label."""

    title: str | None = None
    description: str | None = None
    base_name: str | None = None
    base_digest: str | None = None
    build_id: str | None = None
    framework: str | None = None
    device: str | None = None
    # The accelerator's labels without their prefix, such as `chip` and `cudnn`.
    accelerator: Mapping[str, str] = field(default_factory=dict)
    # The version of stackbuild that built the image.
    version: str | None = None
    # The reason for each waived finding, by its code.
    waivers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, image: Image) -> Labels:
        """Read the labels of `image`."""
        labels = {name: str(value) for name, value in image.labels.items()}
        named = {name: labels.pop(label, None) for name, label in _LABEL_OF_FIELD.items()}
        version = labels.pop(_VERSION_LABEL, None)
        waivers, accelerator = {}, {}
        for label, value in labels.items():
            if label.startswith(_WAIVER):
                waivers[label.removeprefix(_WAIVER)] = value
            elif label.startswith(_OWN):
                accelerator[label.removeprefix(_OWN)] = value
        return cls(**named, accelerator=accelerator, version=version, waivers=waivers)

    def as_config(self) -> dict[str, str]:
        """Return the labels by their full names, without the empty ones."""
        labels = {
            **{label: getattr(self, name) for name, label in _LABEL_OF_FIELD.items()},
            **{_OWN + name: value for name, value in self.accelerator.items()},
            _VERSION_LABEL: self.version,
            **{_WAIVER + code: reason for code, reason in sorted(self.waivers.items())},
        }
        return {name: value for name, value in labels.items() if value}


def device_of(image: Image) -> str:
    """Return the device that the image is for. Without a device label, that is the CPU."""
    return Labels.of(image).device or "cpu"


def stack_and_lock_files(stack_data: Mapping[str, Any], lock: Lock) -> dict[str, str]:
    """Return the records of the stack and the lock, by path. The stack's comments are dropped."""
    return {
        STACK_PATH: yaml.safe_dump(stack_data, sort_keys=False, width=1000),
        LOCK_PATH: lock.as_bytes().decode(),
    }


def build_file(
    stack: Stack, platform: Platform, build_id: str, more: Mapping[str, object]
) -> dict[str, str]:
    """Return build.json, by path. `more` holds the accelerator's keys."""
    record = {
        "format": BUILD_RECORD_FORMAT,
        "build_id": build_id,
        "stackbuild": __version__,
        "compressor": COMPRESSOR,
        "platform": str(platform),
        "framework": stack.framework.name,
        "device": stack.device,
        "tests": stack.tests,
        **({"compile": True} if stack.compile else {}),
        **more,
    }
    return {BUILD_PATH: json.dumps(record, indent=2) + "\n"}


class BuildRecord(BaseModel):
    """The keys of build.json that are read outside the image."""

    build_id: str
    stackbuild: str
    platform: str
    device: str = "cpu"


@dataclass(frozen=True)
class Records:
    """The stack, the lock and the build record of an image that stackbuild made."""

    # The keys that the stack set. It is not validated, since a later release may have written it.
    stack: dict[str, Any]
    lock: Lock
    build: BuildRecord

    @property
    def own_lock(self) -> PlatformLock:
        """The part of the lock for this image's platform."""
        return self.lock.platforms[self.build.platform]

    @property
    def name(self) -> str:
        """The stack's name, or an empty string."""
        return str(self.stack.get("name", ""))

    @property
    def system(self) -> str:
        """The image's operating system, such as debian:12."""
        base = self.own_lock.base
        return base.system if base else str(self.stack.get("base", DEFAULT_BASE))

    def section(self, key: str) -> dict[str, Any]:
        """Return the mapping under one of the stack's keys, or an empty one."""
        value = self.stack.get(key)
        return value if isinstance(value, dict) else {}


def read_records(read: Callable[[str], bytes | None], name: str) -> Records | None:
    """Parse the records of the image `name`. Returns None if stackbuild did not make it.

    `read` returns the content of a file in the image. Damaged records raise `BadInput`.
    """
    stack, lock, build = map(read, (STACK_PATH, LOCK_PATH, BUILD_PATH))
    if stack is None or lock is None or build is None:
        return None
    with suppress(ValueError, TypeError, RecursionError, yaml.YAMLError):
        build_record = BuildRecord.model_validate_json(build)
        records = Records(dict(yaml.safe_load(stack)), parse_lock(lock, name), build_record)
        if build_record.platform in records.lock.platforms:
            return records
    raise BadInput(error("bad-archive", f"/{RECORDS} of {name} is damaged", "build it again"))
