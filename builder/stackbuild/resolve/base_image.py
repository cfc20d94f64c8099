"""Locks a registry's image as the base: its digest, its layers, and what they hold."""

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

# Docker takes 125, and the stack adds up to 20.
MAX_BASE_LAYERS = 100
# Every image gets files in these, and a layer's directory takes the place of a link.
_OWN_DIRECTORIES = ("opt", "usr/local", "usr/local/bin", "etc/profile.d")


class BaseImageResolver:
    def __init__(self, workspace: Workspace, checked: CheckedStack) -> None:
        image = str(checked.stack.base)
        self._workspace = workspace
        self._checked = checked
        self._image = image
        self._reference = parse_reference(image)
        self._where = checked.file.where("base")
        self._read: dict[tuple[LockedLayer, ...], BaseContents] = {}

    def solve(self, platform: Platform) -> tuple[BaseImageLock, list[Finding]]:
        repository = pull_source(self._workspace, self._reference)
        remote = remote_image(repository, repository.manifest(self._reference.version), platform)
        layers = locked_layers(self._reference, remote.image)
        if len(layers) > MAX_BASE_LAYERS:
            reason = f"has {len(layers)} layers, and at most {MAX_BASE_LAYERS} leave room for more"
            raise self._unusable(reason, "flatten it")
        contents = self.contents(layers)
        if not (glibc := contents.glibc(platform.machine)):
            fix = "use an image of Debian, Ubuntu, openEuler or the like; Alpine's musl will not do"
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
        return lock, [*self._clashes(contents, remote.image), *env_findings]

    def contents(self, layers: tuple[LockedLayer, ...]) -> BaseContents:
        if layers not in self._read:
            pulled = pulled_layers(self._workspace, Downloads(self._workspace, Path(), ""), layers)
            self._read[layers] = BaseContents(self._workspace, pulled, self._image)
        return self._read[layers]

    def check_pins(self, base: BaseImageLock) -> list[Finding]:
        """Raises `Fault` if the stack's framework or CANN does not fit this base."""
        findings = [*self._glibc_mismatch(base), *self._cann_mismatch(base)]
        return accepted(findings, self._checked.stack.waive)

    def _glibc_mismatch(self, base: BaseImageLock) -> Iterator[Finding]:
        framework, facts = self._checked.stack.framework, self._checked.facts
        release = facts.release(framework.name, framework.version)
        if release and release.confirmed and not within(base.glibc, release.glibc):
            message = f"{facts.title(framework)} needs glibc{release.glibc}, "
            message += f"and {self._image} has {base.glibc}"
            yield error("glibc-mismatch", message, "use an image of a later system", self._where)

    def _cann_mismatch(self, base: BaseImageLock) -> Iterator[Finding]:
        ascend = self._checked.accelerator
        if not isinstance(ascend, AscendSelection) or not base.cann:
            return
        config = ascend.config
        contents = self.contents(base.layers)
        home = next(filter(contents.has, USUAL_HOMES))
        if found := mismatch(lambda pattern: contents.texts(f"{home}/{pattern}"), pin_of(config)):
            message = f"the stack pins CANN {config.cann}, and {self._image} holds {found}"
            fix = f"use an image with CANN {config.cann} or with none, or change the pins to fit"
            yield error("cann-not-as-pinned", message, fix, self._where)

    def _env(self, image: Image) -> tuple[dict[str, str], list[Finding]]:
        kept, findings = {}, []
        for name, value in config_env(image.config).items():
            if is_secret(name, value) or not re.fullmatch(r"[A-Za-z_]\w{0,199}", name, re.ASCII):
                message = f"the base's variable {name} is left out: it looks like a secret, "
                message += "or has a name that a shell cannot take"
                fix = "set it under `env` if it is harmless, or else when the container starts"
                findings.append(warning("base-image", message, fix, self._where))
            else:
                kept[name] = value
        return kept, findings

    def _clashes(self, contents: BaseContents, image: Image) -> Iterator[Finding]:
        nodes, fix = contents.tree.nodes, "use a plainer image, or check the result with `test`"
        for path in _OWN_DIRECTORIES:
            if path in nodes and nodes[path].kind is Kind.SYMLINK:
                message = f"/{path} is a link in the base, and will be a directory"
                yield warning("base-image", message, fix, self._where)
        if contents.has(PREFIX):
            message = (
                f"the base has files in /{PREFIX}, which will be mixed with the stack's Python"
            )
            yield warning("base-image", message, fix, self._where)
        if self._checked.stack.cuda and contents.has("usr/local/cuda"):
            message = "the base has a CUDA of its own, beside the one that the stack pins"
            yield warning("base-image", message, "use a base without CUDA", self._where)
        if (image.config.get("config") or {}).get("Entrypoint"):
            message = "the base's entrypoint is not kept; its variables are"
            yield note("base-image", message, "put what else it sets under `env`", self._where)

    def _unusable(self, reason: str, fix: str) -> Fault:
        return Fault(error("base-image", f"{self._image} {reason}", fix, self._where))
