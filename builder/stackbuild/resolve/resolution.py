"""Resolves a stack for each of its platforms, keeping what an earlier lock pinned."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from stackbuild.accelerators.ascend.config import choose_ascend
from stackbuild.accelerators.ascend.licence import Licence
from stackbuild.accelerators.cuda.image import COMPILERS
from stackbuild.check.checked import Checked
from stackbuild.check.lock_inputs import INPUTS_OF_PART, changed_inputs, inputs_of
from stackbuild.check.needs import wanted_by
from stackbuild.findings import BadInput, Finding, error, nearest, note
from stackbuild.lockfile.changes import changes_between
from stackbuild.lockfile.locked_file import LockedFile
from stackbuild.lockfile.model import (
    BaseImageLock,
    DebianLock,
    Lock,
    PlatformLock,
    Toolchain,
    read_lock,
)
from stackbuild.platforms import Platform, host_platform, parse_platform
from stackbuild.resolve.cann import InstallerResolver
from stackbuild.resolve.python.part import PythonPart
from stackbuild.stack.loader import StackFile
from stackbuild.workspace import Workspace

if TYPE_CHECKING:
    from stackbuild.resolve.conda import CondaResolver

# False keeps every pin, True none; names free those packages only.
Update = bool | Collection[str]


def _inherited(file: StackFile) -> Lock | None:
    """A first lock starts from that of the stack it extends, so the two share their layers."""
    paths = (ancestor.with_suffix(".lock") for ancestor in file.ancestors)
    return next((read_lock(path) for path in paths if path.exists()), None)


def _is_same_image(old: PlatformLock | None, base: BaseImageLock | None) -> bool:
    return (base and base.digest) == (old and old.base and old.base.digest)


class Resolution:
    """The resolvers are imported where they are used: most builds need none of them."""

    def __init__(
        self,
        workspace: Workspace,
        checked: Checked,
        licence: Licence,
        previous: Lock | None,
        update: Update,
    ) -> None:
        self.findings: list[Finding] = []
        self._workspace = workspace
        self._checked = checked
        self._file, self._facts = checked.file, checked.facts
        self._stack = checked.file.stack
        self._inputs = inputs_of(checked)
        is_first = previous is None
        self._previous = previous = previous or _inherited(checked.file)
        self._update = update
        self._licence = licence
        self._changed = changed_inputs(previous, self._inputs) if previous else []
        # With another framework or Python, a parent's pins are no guide.
        self._is_new_stack = is_first and bool({"framework", "python"}.intersection(self._changed))
        self._conda: CondaResolver | None = None
        from stackbuild.resolve.system import SystemResolver

        self._system = SystemResolver(workspace, checked)
        self._freed = set() if isinstance(update, bool) else set(map(canonicalize_name, update))

    def run(self) -> Lock:
        earlier = self._previous.platforms if self._previous else {}
        groups = (group for part in earlier.values() for group in part.groups.values())
        self._check_freed_names(file for group in groups for file in group)
        platforms: dict[str, PlatformLock] = {}
        for name in sorted(self._stack.platforms or earlier or [str(host_platform())]):
            platform, old = parse_platform(name), earlier.get(name)
            base = self._solve_base(platform, old)
            cann = None if base and base.cann else self._solve_cann(platform, old)
            is_same_glibc = old and (base and base.glibc) == (old.base and old.base.glibc)
            if old and is_same_glibc and self._is_current("python", PythonPart.of(old).files):
                python = PythonPart.of(old)
            else:
                # A new platform starts from the versions of one that is already locked.
                sibling = old or next(iter(platforms.values() or earlier.values()), None)
                python = self._solve_python(platform, old, sibling, base)
            debian = self._solve_debian(platform, old, python, base)
            toolchain = self._solve_toolchain(platform, old, python, debian, base)
            if base:
                base, debian = self._with_tools(platform, old, base, debian)
            platforms[name] = PlatformLock(
                base=base,
                debian=debian,
                conda=python.conda,
                wheels=python.wheels,
                cann=cann,
                cuda=python.cuda,
                sources=python.sources or None,
                toolchain=toolchain,
            )
            if old and not self._is_new_stack:
                self._report_moves(old, platforms[name])
        self.findings += self._system.findings
        return Lock.of(self._inputs, platforms)

    def _earlier_parts(self) -> list[PlatformLock]:
        return list(self._previous.platforms.values()) if self._previous else []

    def _is_current(self, part: str, files: Sequence[LockedFile]) -> bool:
        is_changed = set(self._changed).intersection(INPUTS_OF_PART[part])
        return not is_changed and len(self._pins(files)) == len(files)

    def _pins(self, files: Iterable[LockedFile]) -> list[LockedFile]:
        if self._update is True:
            return []
        return [file for file in files if canonicalize_name(file.name) not in self._freed]

    def _check_freed_names(self, files: Iterable[LockedFile]) -> None:
        known = {canonicalize_name(file.name) for file in files}
        known |= {canonicalize_name("base")} if known and self._stack.base_image else set()
        for name in sorted(self._freed - known) if known else ():
            guess = nearest(name, known)
            fix = f"did you mean {guess}?" if guess else "name a package that is in the lock"
            raise BadInput(error("unknown-package", f"the lock has no package {name}", fix))

    def _solve_base(self, platform: Platform, old: PlatformLock | None) -> BaseImageLock | None:
        if not self._stack.base_image:
            return None
        kept = old.base if old and "base" not in self._freed else None
        return self._system.base_image(
            platform, kept if kept and self._is_current("base", kept.layers) else None
        )

    def _with_tools(
        self, platform: Platform, old: PlatformLock | None, base: BaseImageLock, added: DebianLock
    ) -> tuple[BaseImageLock, DebianLock]:
        is_kept = old and old.base and old.base.digest == base.digest
        tools = old.debian if old and is_kept else self._system.tools_for(base, platform)
        # The one day serves both archives: Debian's tools are from a suite that no longer changes.
        day = max(tools.snapshot, added.snapshot)
        return (
            base.model_copy(update={"packages": added.packages}),
            tools.model_copy(update={"snapshot": day}),
        )

    def _solve_cann(
        self, platform: Platform, old: PlatformLock | None
    ) -> tuple[LockedFile, ...] | None:
        choice = choose_ascend(self._stack, self._facts)
        if choice is None:
            return None
        if old and old.cann and self._is_current("cann", old.cann):
            return old.cann
        return InstallerResolver(
            self._workspace, self._file, choice, platform, self._licence
        ).solve()

    def _solve_python(
        self,
        platform: Platform,
        old: PlatformLock | None,
        sibling: PlatformLock | None,
        base: BaseImageLock | None,
    ) -> PythonPart:
        from stackbuild.resolve.conda import CondaResolver
        from stackbuild.resolve.python.resolver import PythonResolver

        self._conda = self._conda or CondaResolver(self._workspace)
        # Another as_of asks for that day's versions, not for the old ones that it still allows.
        is_new_day = "as_of" in self._changed and self._stack.as_of
        starts_over = (is_new_day or self._is_new_stack) and sibling in self._earlier_parts()
        conda_pins = self._pins(PythonPart.of(old).conda_files if old else ())
        pip_pins = self._pins(
            PythonPart.of(sibling).pip_files if sibling and not starts_over else ()
        )
        system = base or self._facts.base_of(self._stack)
        assert system
        resolver = PythonResolver(
            self._workspace, self._checked, self._conda, platform, system.glibc, conda_pins
        )
        python = resolver.solve(pip_pins)
        self.findings += resolver.findings
        return python

    def _solve_debian(
        self,
        platform: Platform,
        old: PlatformLock | None,
        python: PythonPart,
        base: BaseImageLock | None,
    ) -> DebianLock:
        names = wanted_by(self._stack, self._facts, python.versions).apt
        previous = None
        if old and "base" not in self._changed:
            previous = old.debian.model_copy(update={"packages": old.installed_debs})
        before = wanted_by(self._stack, self._facts, old.wheel_versions).apt if old else ()
        is_same = names == before and _is_same_image(old, base)
        if previous and self._is_current("debian", previous.packages) and is_same:
            return previous
        # Turning security updates on asks for them now.
        keeps_pins = previous and "security_updates" not in self._changed
        pins = self._pins(previous.packages) if previous and keeps_pins else ()
        where = self._file.where("packages", "apt")
        return self._system.packages(platform, names, previous, pins, where, base)

    def _solve_toolchain(
        self,
        platform: Platform,
        old: PlatformLock | None,
        python: PythonPart,
        debian: DebianLock,
        base: BaseImageLock | None,
    ) -> Toolchain | None:
        if not python.sources:
            return None
        own = self._stack.source_builds.apt
        extra = [*own, *COMPILERS * any(source.languages for source in python.sources)]
        if set(extra) <= {deb.name for deb in debian.packages}:
            return Toolchain(conda=python.nvcc)
        previous = old.toolchain.debian if old and old.toolchain else None
        is_unchanged = old and (old.installed_debs, old.sources) == (
            debian.packages,
            python.sources,
        )
        is_unchanged = is_unchanged and _is_same_image(old, base)
        if previous and is_unchanged and self._is_current("debian", previous.packages):
            return Toolchain(debian=previous, conda=python.nvcc)
        names = [*wanted_by(self._stack, self._facts, python.versions).apt, *extra]
        is_same_base = previous and "base" not in self._changed
        pins = [
            *self._pins(previous.packages if previous and is_same_base else ()),
            *debian.packages,
        ]
        where = self._file.where("source_builds", "apt")
        compilers = self._system.packages(platform, names, previous or debian, pins, where, base)
        return Toolchain(debian=compilers if compilers.packages else None, conda=python.nvcc)

    def _report_moves(self, old: PlatformLock, new: PlatformLock) -> None:
        moves = [
            f"{change.name} {change.before} -> {change.after}"
            for change in changes_between(old, new)
            if change.before and change.after and change.before != change.after
        ]
        if moves:
            self.findings.append(note("pins-moved", "pins have moved", detail="\n".join(moves)))
