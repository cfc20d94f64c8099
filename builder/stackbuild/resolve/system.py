"""Resolves the operating system: Debian, or a base image and the packages added to it."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Sequence

from stackbuild.check.checked import CheckedStack
from stackbuild.facts.rows import within
from stackbuild.findings import Fault, Finding, error, warning
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import BaseImageLock, DebianLock
from stackbuild.platforms import Platform
from stackbuild.resolve.base_image import BaseImageResolver
from stackbuild.resolve.debian.additions import AdditionsResolver, missing_packages, suites_of
from stackbuild.resolve.debian.resolver import DebianResolver
from stackbuild.workspace import Workspace

# From this glibc on, programs call stat() directly, which only a newer fakeroot intercepts.
_NEWER_FAKEROOT = ">=2.33"


class SystemResolver:
    """Resolves one stack's base image and apt packages."""

    def __init__(self, workspace: Workspace, checked: CheckedStack) -> None:
        self._workspace = workspace
        self._facts, self._stack = checked.facts, checked.stack
        self._images = BaseImageResolver(workspace, checked) if self._stack.base_image else None

    def base_image(
        self, platform: Platform, kept: BaseImageLock | None
    ) -> tuple[BaseImageLock, list[Finding]]:
        """Lock the base image unless one is `kept`, and check the stack's pins against it."""
        assert self._images
        base, findings = (kept, []) if kept else self._images.solve(platform)
        return base, [*findings, *self._images.check_pins(base)]

    def tools_for(self, base: BaseImageLock, platform: Platform) -> DebianLock:
        """Lock the Debian fakeroot and C library that a build on `base` needs.

        They come from Debian, whichever distribution the base image has.
        """
        is_new = within(base.glibc, _NEWER_FAKEROOT)
        oldest_first = reversed(self._facts.bases_newest_first())
        debian = next(one for one in oldest_first if within(one.glibc, _NEWER_FAKEROOT) == is_new)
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
    ) -> tuple[DebianLock, list[Finding]]:
        """Lock a whole Debian system, or with `base`, only the packages to install on it."""
        if base:
            return self._additions(platform, names, previous, pins, where, base)
        debian = self._facts.base_of(self._stack)
        assert debian
        resolver = DebianResolver(self._workspace, debian.name, platform, where)
        updates = self._stack.security_updates
        return resolver.solve(debian, names, security_updates=updates, previous=previous, pins=pins)

    def _additions(
        self,
        platform: Platform,
        names: Sequence[str],
        previous: DebianLock | None,
        pins: Collection[LockedFile],
        where: str,
        base: BaseImageLock,
    ) -> tuple[DebianLock, list[Finding]]:
        assert self._images
        contents = self._images.contents(base.layers)
        suites, missing = (
            suites_of(contents, platform, self._facts),
            missing_packages(contents, names),
        )
        if not missing or not suites:
            nothing = DebianLock(snapshot=datetime.date.min.isoformat(), packages=(), tools=())
            return nothing, [self._cannot_install(base, missing, where)] if missing else []
        resolver = AdditionsResolver(self._workspace, base.system, platform, where)
        return resolver.solve_on(contents.installed, suites, names, previous, pins)

    def _cannot_install(self, base: BaseImageLock, names: Sequence[str], where: str) -> Finding:
        message = f"packages can be added only to Debian and Ubuntu, but the base is {base.system}"
        if {*self._stack.packages.apt, *self._stack.source_builds.apt}.intersection(names):
            fix = "use a base image that already has them, or move them to packages.conda"
            raise Fault(error("unresolvable", message, fix, where))
        fix = "the audit will name any library that is missing"
        detail = f"On Debian, this stack would get: {', '.join(names)}"
        return warning("base-image", message, fix, where, detail)
