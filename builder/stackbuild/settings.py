"""Local settings: where the cache is, and which servers to ask. No image depends on them."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field

from stackbuild.debian_archive import DEBIAN_SNAPSHOT
from stackbuild.oci.reference import BadReference, names_a_registry, parse_reference
from stackbuild.stack import values
from stackbuild.stack.mirror_presets import SPELLINGS
from stackbuild.stack.validation import Invalid, Model, validate
from stackbuild.stack.yaml_reader import Document, read_document

RUNTIMES = ("auto", "sandbox", "docker", "podman")


def _server(text: str) -> str:
    text = text.strip()
    if text.startswith("/"):
        return Path(text).as_uri()
    if not re.fullmatch(r"(https?://[^/\s]|file:/)\S*", text):
        raise Invalid("it is not a URL", "write a whole http(s):// URL, or an absolute path")
    return text.rstrip("/")


def _registry(text: str) -> str:
    host = text.strip().rpartition("://")[2].rstrip("/")
    with suppress(BadReference):
        if "/" not in host and names_a_registry(f"{host}/"):
            return parse_reference(f"{host}/name").registry
    raise Invalid("it is not a registry's address", "write HOST or HOST:PORT, with no login")


def _registry_mirror(text: str) -> str:
    _registry(text.rpartition("://")[2].partition("/")[0])
    return text.strip()


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _pairs(value: object) -> object:
    if not isinstance(value, str):
        return value
    return dict(word.partition("=")[::2] for word in value.replace(",", " ").split())


Registry = Annotated[str, AfterValidator(_registry)]
RegistryMirror = Annotated[str, AfterValidator(_registry_mirror)]
Server = Annotated[str, AfterValidator(_server)]
LocalPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(Model):
    cache: LocalPath = Field(default_factory=lambda: platformdirs.user_cache_path("stackbuild"))
    jobs: int = Field(default_factory=lambda: len(os.sched_getaffinity(0)), ge=1, le=1024)
    runtime: Annotated[str, values.one_of("a runtime", {name: name for name in RUNTIMES})] = "auto"
    accept_eula: bool = False
    vendor_files: LocalPath | None = None
    mirror: Annotated[str, values.one_of("a known mirror", SPELLINGS)] | None = None
    pip_index: Server | None = None
    pytorch_index: Server = "https://download.pytorch.org/whl"
    paddle_index: Server = "https://www.paddlepaddle.org.cn"
    conda_channel: Server | None = None
    debian_mirror: Server | None = None
    debian_security_mirror: Server | None = None
    debian_snapshot: Server = DEBIAN_SNAPSHOT
    debian_keyring: LocalPath | None = None
    ubuntu_mirror: Server | None = None
    ubuntu_snapshot: Server = "https://snapshot.ubuntu.com"
    registry_ca: LocalPath | None = None
    plain_http: Annotated[tuple[Registry, ...], BeforeValidator(_words)] = ()
    registry_mirrors: Annotated[dict[Registry, RegistryMirror], BeforeValidator(_pairs)] = Field({})


def load_settings() -> Settings:
    """From config.yaml, and above that from a STACKBUILD_* variable for each key."""
    chosen = os.environ.get("STACKBUILD_CONFIG")
    path = Path(chosen) if chosen else platformdirs.user_config_path("stackbuild") / "config.yaml"
    document = read_document(path) if chosen or os.path.exists(path) else Document(str(path))
    if document.data is None:
        document.data = {}
    for key in Settings.model_fields:
        variable = f"STACKBUILD_{key.upper()}"
        if os.environ.get(variable) and isinstance(document.data, dict):
            document.data[key] = os.environ[variable]
            document.places[key,] = variable
    return validate(Settings, document)
