"""Resolves a stack for each of its platforms, and keeps what an earlier lock pinned.

Each resolver returns its part of the lock and its findings. Later resolvers get the earlier parts
as arguments: the base image, then CANN, Python, Debian's packages, and the compilers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from stackbuild.accelerators.ascend.licence import Licence
from stackbuild.accelerators.ascend.selection import AscendSelection
from stackbuild.accelerators.cuda.image import COMPILERS
from stackbuild.check.checked import CheckedStack
from stackbuild.check.lock_inputs import inputs_of
from stackbuild.check.needs import wanted_by
from stackbuild.findings import Finding, note
from stackbuild.lockfile.changes import changes_between
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import BaseImageLock, DebianLock, Lock, PlatformLock, Toolchain
from stackbuild.platforms import Platform, host_platform, parse_platform
from stackbuild.resolve.cann import InstallerResolver
from stackbuild.resolve.conda import CondaResolver
from stackbuild.resolve.data import lock_data
from stackbuild.resolve.framework import choose_framework
from stackbuild.resolve.models import lock_models
from stackbuild.resolve.previous import PreviousLock, Update
from stackbuild.resolve.python.part import PythonPart
from stackbuild.resolve.python.resolver import PythonResolver
from stackbuild.resolve.system import SystemResolver
from stackbuild.workspace import Workspace


def resolve_stack(
    workspace: Workspace,
    checked: CheckedStack,
    licence: Licence,
    own: Lock | None,
    update: Update,
    conda: CondaResolver,
) -> tuple[Lock, list[Finding]]:
    """Resolve the stack with `checked.repairs`, starting from its `own` earlier lock, if any."""
    inputs = inputs_of(checked)
    previous = PreviousLock.of(checked, own, inputs, update)
    names = sorted(checked.stack.platforms or previous.platforms or [str(host_platform())])
    checked, findings = _with_framework(workspace, checked, previous, parse_platform(names[0]))
    framework = checked.stack.framework
    chosen = framework if framework.is_exact and framework != checked.file.stack.framework else None
    if chosen != previous.framework:
        previous = replace(previous, changed=previous.changed | {"framework", "cann"})
    models, of_models = lock_models(workspace, checked.file, previous)
    copied = {
        "data": lock_data(workspace, checked.file, previous) or None,
        "models": models or None,
    }
    findings += of_models
    system = SystemResolver(workspace, checked)
    platforms: dict[str, PlatformLock] = {}
    for name in names:
        resolver = _PlatformResolver(
            workspace=workspace,
            checked=checked,
            previous=previous,
            conda=conda,
            system=system,
            licence=licence,
            platform=parse_platform(name),
        )
        part, found = resolver.solve(sibling=next(iter(platforms.values()), None))
        platforms[name] = part.model_copy(update=copied)
        findings += [*found, *resolver.moved_pins(platforms[name])]
    return Lock.of(inputs, platforms, checked.repairs, chosen), findings


def _with_framework(
    workspace: Workspace, checked: CheckedStack, previous: PreviousLock, platform: Platform
) -> tuple[CheckedStack, list[Finding]]:
    """Return the stack with its framework chosen, if it leaves that open. Raises `Fault`."""
    if checked.stack.framework.is_exact:
        return checked, []
    old = next(iter(previous.platforms.values()), None)
    files = PythonPart.of(old).pip_files if old else ()
    if old and previous.keeps("python", files):
        kept = checked.with_framework(previous.framework) if previous.framework else checked
        if kept.fits:
            return kept, []
    pins = previous.pip_pins(files, checked.stack)
    chosen, findings = choose_framework(workspace, checked, platform, pins)
    return chosen.or_raise(), findings


@dataclass(frozen=True)
class _PlatformResolver:
    workspace: Workspace
    checked: CheckedStack
    previous: PreviousLock
    conda: CondaResolver
    system: SystemResolver
    licence: Licence
    platform: Platform

    @property
    def old(self) -> PlatformLock | None:
        return self.previous.platforms.get(str(self.platform))

    def solve(self, sibling: PlatformLock | None) -> tuple[PlatformLock, list[Finding]]:
        """Resolve this platform. `sibling` is another platform that has just been resolved."""
        base, base_findings = self._base_image()
        cann = None if base and base.cann else self._cann()
        python, python_findings = self._python(base, sibling)
        debian, debian_findings = self._debian(base, python)
        toolchain, toolchain_findings = self._toolchain(base, python, debian)
        if base:
            base = base.model_copy(update={"packages": debian.packages})
            debian = self._build_tools(base, debian)
        lock = PlatformLock(
            base=base,
            debian=debian,
            conda=python.conda,
            wheels=python.wheels,
            cann=cann,
            cuda=python.cuda,
            sources=python.sources or None,
            toolchain=toolchain,
            project=python.project,
            amendments=python.amendments or None,
        )
        return lock, [*python_findings, *base_findings, *debian_findings, *toolchain_findings]

    def _base_image(self) -> tuple[BaseImageLock | None, list[Finding]]:
        if not self.checked.stack.base_image:
            return None, []
        old = self.old.base if self.old and "base" not in self.previous.to_update else None
        is_kept = old and self.previous.keeps("base", old.layers)
        return self.system.base_image(self.platform, old if is_kept else None)

    def _has_same_base_image(self, base: BaseImageLock | None) -> bool:
        old = self.old.base if self.old else None
        return (base and base.digest) == (old and old.digest)

    def _build_tools(self, base: BaseImageLock, added: DebianLock) -> DebianLock:
        """Lock the Debian packages that the build itself needs on top of a base image."""
        if self.old and self._has_same_base_image(base):
            tools = self.old.debian
        else:
            tools = self.system.tools_for(base, self.platform)
        # The later date serves both archives, since the tools' suite no longer changes.
        return tools.model_copy(update={"snapshot": max(tools.snapshot, added.snapshot)})

    def _cann(self) -> tuple[LockedFile, ...] | None:
        ascend = self.checked.accelerator
        if not isinstance(ascend, AscendSelection):
            return None
        if self.old and self.old.cann and self.previous.keeps("cann", self.old.cann):
            return self.old.cann
        return InstallerResolver(
            self.workspace, self.checked.file, ascend.config, self.platform, self.licence
        ).solve()

    def _python(
        self, base: BaseImageLock | None, sibling: PlatformLock | None
    ) -> tuple[PythonPart, list[Finding]]:
        old = PythonPart.of(self.old) if self.old else None
        old_base = self.old.base if self.old else None
        is_same_glibc = (base and base.glibc) == (old_base and old_base.glibc)
        if old and is_same_glibc and self.previous.keeps("python", old.files):
            return old, []
        system = base or self.checked.facts.base_of(self.checked.stack)
        assert system
        resolver = PythonResolver(
            self.workspace, self.checked, self.conda, self.platform, system.glibc
        )
        return resolver.solve(
            self._pip_pins(sibling), self.previous.pins(old.conda_files if old else ())
        )

    def _pip_pins(self, sibling: PlatformLock | None) -> list[LockedFile]:
        """Return the wheels to keep. A new platform takes the versions of one that is locked."""
        previous = self.previous
        reference = self.old or sibling or next(iter(previous.platforms.values()), None)
        if not reference:
            return []
        files = PythonPart.of(reference).pip_files
        is_earlier = reference in previous.platforms.values()
        return previous.pip_pins(files, self.checked.stack) if is_earlier else previous.pins(files)

    def _debian(
        self, base: BaseImageLock | None, python: PythonPart
    ) -> tuple[DebianLock, list[Finding]]:
        names, changed = wanted_by(self.checked, python.versions).apt, self.previous.changed
        earlier, pins = None, []
        if self.old and "base" not in changed:
            earlier = self.old.debian.model_copy(update={"packages": self.old.installed_debs})
            is_same = names == wanted_by(self.checked, self.old.wheel_versions).apt
            if (
                is_same
                and self._has_same_base_image(base)
                and self.previous.keeps("debian", earlier.packages)
            ):
                return earlier, []
            # Drop the pins when security_updates changes, so that the change takes effect now.
            if "security_updates" not in changed:
                pins = self.previous.pins(earlier.packages)
        where = self.checked.where("packages", "apt")
        return self.system.packages(self.platform, names, earlier, pins, where, base)

    def _toolchain(
        self, base: BaseImageLock | None, python: PythonPart, debian: DebianLock
    ) -> tuple[Toolchain | None, list[Finding]]:
        """Lock what source builds need in addition to the image's own packages."""
        if not python.builds:
            return None, []
        extra = list(self.checked.stack.source_builds.apt)
        if any(build.languages for build in python.builds):
            extra += COMPILERS
        if set(extra) <= {deb.name for deb in debian.packages}:
            return Toolchain(conda=python.nvcc), []
        old, pins = self.old, []
        earlier = old.toolchain.debian if old and old.toolchain else None
        if old and earlier:
            is_same = (old.installed_debs, old.builds) == (debian.packages, python.builds)
            if (
                is_same
                and self._has_same_base_image(base)
                and self.previous.keeps("debian", earlier.packages)
            ):
                return Toolchain(debian=earlier, conda=python.nvcc), []
            if "base" not in self.previous.changed:
                pins = self.previous.pins(earlier.packages)
        names = [*wanted_by(self.checked, python.versions).apt, *extra]
        where = self.checked.where("source_builds", "apt")
        compilers, findings = self.system.packages(
            self.platform, names, earlier or debian, [*pins, *debian.packages], where, base
        )
        return Toolchain(
            debian=compilers if compilers.packages else None, conda=python.nvcc
        ), findings

    def moved_pins(self, new: PlatformLock) -> list[Finding]:
        """Return a note that lists the versions in which `new` differs from the earlier lock."""
        if not self.old or self.previous.is_unrelated:
            return []
        moves = [
            f"{change.name} {change.before} -> {change.after}"
            for change in changes_between(self.old, new)
            if change.before and change.after and change.before != change.after
        ]
        return (
            [note("pins-moved", "locked versions have changed", detail="\n".join(moves))]
            if moves
            else []
        )
