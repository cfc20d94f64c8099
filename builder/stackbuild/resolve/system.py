"""Resolves what lies below Python: Debian, or a registry's image and the packages added to it."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Sequence

from stackbuild.check.checked import Checked
from stackbuild.facts.rows import within
from stackbuild.findings import Fault, Finding, error, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import BaseImageLock, DebianLock
from stackbuild.platforms import Platform
from stackbuild.resolve.base_image import BaseImageResolver
from stackbuild.resolve.debian.additions import AdditionsResolver, lacking, suites_of
from stackbuild.resolve.debian.resolver import DebianResolver
from stackbuild.workspace import Workspace

# From here on, programs call stat() itself, which only a later fakeroot catches.
_NEWER_FAKEROOT = ">=2.33"


class SystemResolver:
    def __init__(self, workspace: Workspace, checked: Checked) -> None:
        self._workspace = workspace
        self._facts, self._stack = checked.facts, checked.file.stack
        self._findings: list[Finding] = []
        self._images = BaseImageResolver(workspace, checked) if self._stack.base_image else None

    @property
    def findings(self) -> list[Finding]:
        return [*(self._images.findings if self._images else ()), *self._findings]

    def base_image(self, platform: Platform, kept: BaseImageLock | None) -> BaseImageLock:
        assert self._images
        base = kept or self._images.solve(platform)
        self._images.check_pins(base)
        return base

    def tools_for(self, base: BaseImageLock, platform: Platform) -> DebianLock:
        """Debian's fakeroot and C library serve the build, whatever the base's system is."""
        debian = self._facts.base(
            "debian:12" if within(base.glibc, _NEWER_FAKEROOT) else "debian:11"
        )
        resolver = DebianResolver(self._workspace, debian.name, platform, "")
        return resolver.solve_tools(debian)

    def packages(
        self,
        platform: Platform,
        names: Sequence[str],
        previous: DebianLock | None,
        pins: Collection[LockedFile],
        where: str,
        base: BaseImageLock | None = None,
    ) -> DebianLock:
        """All of Debian; or with `base`, only what is to be installed on it."""
        if base:
            return self._additions(platform, names, previous, pins, where, base)
        debian = self._facts.base_of(self._stack)
        assert debian
        resolver = DebianResolver(self._workspace, debian.name, platform, where)
        updates = self._stack.security_updates
        lock = resolver.solve(debian, names, security_updates=updates, previous=previous, pins=pins)
        self._findings += resolver.findings
        return lock

    def _additions(
        self,
        platform: Platform,
        names: Sequence[str],
        previous: DebianLock | None,
        pins: Collection[LockedFile],
        where: str,
        base: BaseImageLock,
    ) -> DebianLock:
        assert self._images
        contents = self._images.contents(base.layers)
        suites, missing = suites_of(contents, platform, self._facts), lacking(contents, names)
        if missing and not suites:
            self._cannot_install(base, missing, where)
        if not missing or not suites:
            return DebianLock(snapshot=datetime.date.min.isoformat(), packages=(), tools=())
        resolver = AdditionsResolver(self._workspace, base.system, platform, where)
        lock = resolver.solve_on(contents.installed, suites, names, previous, pins)
        self._findings += resolver.findings
        return lock

    def _cannot_install(self, base: BaseImageLock, names: Sequence[str], where: str) -> None:
        message = f"packages can be added only to Debian and Ubuntu, and the base is {base.system}"
        if {*self._stack.packages.apt, *self._stack.source_builds.apt}.intersection(names):
            fix = "use a base that has them already, or take them from packages.conda"
            raise Fault(error("unresolvable", message, fix, where))
        fix = "the audit will name any library that is missing"
        detail = f"On Debian, this stack would get: {', '.join(names)}"
        self._findings.append(warning("base-image", message, fix, where, detail))
