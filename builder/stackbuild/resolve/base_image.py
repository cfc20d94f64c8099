"""Locks a base image from a registry: its digest, its layers, and what they contain."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from stackbuild.accelerators.ascend.cann_version import mismatch, products_in
from stackbuild.accelerators.ascend.image import USUAL_HOMES, pin_of
from stackbuild.accelerators.ascend.selection import AscendSelection
from stackbuild.check.checked import CheckedStack
from stackbuild.check.waivers import accepted
from stackbuild.facts.rows import within
from stackbuild.fetch.downloads import Downloads
from stackbuild.fetch.pulling import locked_layers, pulled_layers
from stackbuild.findings import Fault, Finding, error, note, warning
from stackbuild.lockfile.locked_file import LockedLayer
from stackbuild.lockfile.model import BaseImageLock
from stackbuild.oci.entries import Kind
from stackbuild.oci.image import Image, config_env
from stackbuild.oci.reference import parse_reference
from stackbuild.packages.prefix import PREFIX
from stackbuild.platforms import Platform
from stackbuild.registry.remote_image import remote_image
from stackbuild.registry.repository import pull_source
from stackbuild.resolve.base_contents import BaseContents
from stackbuild.secrets import is_secret
from stackbuild.workspace import Workspace

# Docker allows 125 layers, and the stack adds up to 20.
MAX_BASE_LAYERS = 100
# Every image gets files in these. A directory in a layer replaces a symlink in the base.
_OWN_DIRECTORIES = ("opt", "usr/local", "usr/local/bin", "etc/profile.d")


class BaseImageResolver:
    """Locks and checks the base image that a stack names."""

    def __init__(self, workspace: Workspace, checked: CheckedStack) -> None:
        image = str(checked.stack.base)
        self._workspace = workspace
        self._checked = checked
        self._image = image
        self._reference = parse_reference(image)
        self._where = checked.file.where("base")
        self._read: dict[tuple[LockedLayer, ...], BaseContents] = {}

    def solve(self, platform: Platform) -> tuple[BaseImageLock, list[Finding]]:
        """Pull the base image for `platform`, inspect its files, and lock it."""
        repository = pull_source(self._workspace, self._reference)
        remote = remote_image(repository, repository.manifest(self._reference.version), platform)
        layers = locked_layers(self._reference, remote.image)
        if len(layers) > MAX_BASE_LAYERS:
            reason = (
                f"has {len(layers)} layers, but a base image may have at most {MAX_BASE_LAYERS}"
            )
            raise self._unusable(reason, "flatten the image into fewer layers")
        contents = self.contents(layers)
        if not (glibc := contents.glibc(platform.machine)):
            fix = "use an image with glibc, such as Debian, Ubuntu or openEuler; Alpine has musl"
            raise self._unusable("has no glibc, which Python and the frameworks need", fix)
        home = next(filter(contents.has, USUAL_HOMES), None)
        products = products_in(lambda pattern: contents.texts(f"{home}/{pattern}"))
        env, env_findings = self._env(remote.image)
        lock = BaseImageLock(
            image=self._image,
            digest=remote.manifest.digest,
            system=contents.system,
            glibc=glibc,
            cann=[*products, "unknown"][0] if home else None,
            env=env,
            layers=layers,
        )
        return lock, [*self._conflicts(contents, remote.image), *env_findings]

    def contents(self, layers: tuple[LockedLayer, ...]) -> BaseContents:
        """Return the files in `layers`, which are pulled and read only once."""
        if layers not in self._read:
            pulled = pulled_layers(self._workspace, Downloads(self._workspace, Path(), ""), layers)
            self._read[layers] = BaseContents(self._workspace, pulled, self._image)
        return self._read[layers]

    def check_pins(self, base: BaseImageLock) -> list[Finding]:
        """Check the stack's framework and CANN against `base`. Raises `Fault` on a mismatch."""
        findings = [*self._glibc_mismatch(base), *self._cann_mismatch(base)]
        return accepted(findings, self._checked.stack.waive)

    def _glibc_mismatch(self, base: BaseImageLock) -> Iterator[Finding]:
        framework, facts = self._checked.stack.framework, self._checked.facts
        release = facts.release(framework.name, framework.version)
        if release and release.confirmed and not within(base.glibc, release.glibc):
            message = f"{facts.title(framework)} needs glibc{release.glibc}, "
            message += f"but {self._image} has {base.glibc}"
            yield error("glibc-mismatch", message, "use an image with a newer glibc", self._where)

    def _cann_mismatch(self, base: BaseImageLock) -> Iterator[Finding]:
        ascend = self._checked.accelerator
        if not isinstance(ascend, AscendSelection) or not base.cann:
            return
        config = ascend.config
        contents = self.contents(base.layers)
        home = next(filter(contents.has, USUAL_HOMES))
        if found := mismatch(lambda pattern: contents.texts(f"{home}/{pattern}"), pin_of(config)):
            message = f"the stack pins CANN {config.cann}, but {self._image} contains {found}"
            fix = f"use an image with CANN {config.cann} or without CANN, or change the pins"
            yield error("cann-not-as-pinned", message, fix, self._where)

    def _env(self, image: Image) -> tuple[dict[str, str], list[Finding]]:
        kept, findings = {}, []
        for name, value in config_env(image.config).items():
            if is_secret(name, value) or not re.fullmatch(r"[A-Za-z_]\w{0,199}", name, re.ASCII):
                message = f"the base image's environment variable {name} is left out: "
                message += "it looks like a secret, or its name is not valid in a shell"
                fix = "set it under `env` if it is harmless, or else when the container starts"
                findings.append(warning("base-image", message, fix, self._where))
            else:
                kept[name] = value
        return kept, findings

    def _conflicts(self, contents: BaseContents, image: Image) -> Iterator[Finding]:
        nodes = contents.tree.nodes
        fix = "use a more minimal base image, or check the result with `stackbuild test`"
        for path in _OWN_DIRECTORIES:
            if path in nodes and nodes[path].kind is Kind.SYMLINK:
                message = f"/{path} is a symlink in the base image, but will become a directory"
                yield warning("base-image", message, fix, self._where)
        if contents.has(PREFIX):
            message = f"the base image has files in /{PREFIX}, "
            message += "which will be mixed with the stack's Python"
            yield warning("base-image", message, fix, self._where)
        if self._checked.stack.cuda and contents.has("usr/local/cuda"):
            message = "the base image has its own CUDA, in addition to the one that the stack pins"
            yield warning("base-image", message, "use a base image without CUDA", self._where)
        if (image.config.get("config") or {}).get("Entrypoint"):
            message = "the base image's entrypoint is not kept, but its environment variables are"
            fix = "if the entrypoint sets more environment variables, add them under `env`"
            yield note("base-image", message, fix, self._where)

    def _unusable(self, reason: str, fix: str) -> Fault:
        return Fault(error("base-image", f"{self._image} {reason}", fix, self._where))
