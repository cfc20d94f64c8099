"""`lock`: resolves a stack for each of its platforms, keeping what an earlier lock pinned."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from stackbuild.ascend.choice import choose_ascend
from stackbuild.ascend.installers import InstallerResolver
from stackbuild.ascend.licence import Consent, Licence
from stackbuild.compat.check import Checked, check_stack
from stackbuild.compat.needs import wanted_by
from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, Fault, Finding, error, nearest, note
from stackbuild.lock.inputs import INPUTS_OF_PART, changed_inputs, inputs_of, why_outdated
from stackbuild.lock.lockfile import DebianLock, Lock, PlatformLock, read_lock
from stackbuild.platforms import Platform, host_platform, parse_platform
from stackbuild.progress import Progress
from stackbuild.settings import Settings
from stackbuild.stack.catalog import is_installed
from stackbuild.stack.loader import StackFile
from stackbuild.store.locked_file import LockedFile
from stackbuild.store.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from stackbuild.lock.conda import CondaResolver

# False keeps every pin, True none; names free those packages only.
Update = bool | Collection[str]


@dataclass(frozen=True)
class Locked:
    checked: Checked
    lock: Lock
    path: Path
    changed: bool
    findings: tuple[Finding, ...]


def lock_stack(
    stack: str | Path,
    *,
    update: Update = False,
    check: bool = False,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Locked:
    """Write the stack's lock. With `check`, raise `Fault` if it is missing or outdated instead."""
    with open_workspace(settings, progress) as workspace:
        checked, licence = check_stack(stack).or_raise(), licence_in(workspace, accept_eula)
        return ensure_lock(workspace, checked, licence, update=update, frozen=check)


def licence_in(workspace: Workspace, consent: Consent) -> Licence:
    return Licence(workspace.settings.accept_eula or consent)


def ensure_lock(
    workspace: Workspace,
    checked: Checked,
    licence: Licence,
    *,
    update: Update = False,
    frozen: bool = False,
) -> Locked:
    file = checked.file
    path = _lock_path(workspace, file)
    previous = read_lock(path) if path.exists() else None
    reasons = why_outdated(previous, checked) if previous else []
    if previous and not reasons and not update:
        return Locked(checked, previous, path, False, checked.findings)
    if frozen:
        fix = f"run `stackbuild lock {file.path}`"
        if previous is None:
            raise Fault(error("lock-missing", f"there is no lock at {path}", fix))
        message = f"the stack has changed since it was locked: {', '.join(reasons)}"
        raise Fault(error("lock-outdated", message, fix, str(path)))
    if is_installed(path):
        fix = f"make your own: `stackbuild init NAME --from {file.stack.name}`"
        raise BadInput(error("shipped-lock", "the lock of a shipped stack cannot be changed", fix))

    resolution = _Resolution(workspace, checked, licence, previous, update)
    lock = resolution.run()
    if lock != previous:
        write_atomically(path, lock.as_bytes())
    findings = dict.fromkeys((*checked.findings, *resolution.findings))
    return Locked(checked, lock, path, lock != previous, tuple(findings))


def _inherited(file: StackFile) -> Lock | None:
    """A first lock starts from that of the stack it extends, so the two share their layers."""
    paths = (ancestor.with_suffix(".lock") for ancestor in file.ancestors)
    return next((read_lock(path) for path in paths if path.exists()), None)


def _lock_path(workspace: Workspace, file: StackFile) -> Path:
    if is_installed(file.path) and not file.lock_path.exists():
        return workspace.cache.folder("locks") / file.lock_path.name
    return file.lock_path


class _Resolution:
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
        self._freed = set() if isinstance(update, bool) else set(map(canonicalize_name, update))

    def run(self) -> Lock:
        earlier = self._previous.platforms if self._previous else {}
        self._check_freed_names(file for part in earlier.values() for file in _files_of(part))
        platforms: dict[str, PlatformLock] = {}
        for name in sorted(self._stack.platforms or earlier or [str(host_platform())]):
            platform, old = parse_platform(name), earlier.get(name)
            cann = self._solve_cann(platform, old)
            if old and self._is_current("python", old.conda + old.wheels):
                conda, wheels = old.conda, old.wheels
            else:
                # A new platform starts from the versions of one that is already locked.
                sibling = old or next(iter(platforms.values() or earlier.values()), None)
                conda, wheels = self._solve_python(platform, old, sibling)
            debian = self._solve_debian(platform, old, wheels)
            platforms[name] = PlatformLock(debian=debian, conda=conda, wheels=wheels, cann=cann)
            if old and not self._is_new_stack:
                self._report_moves(old, platforms[name])
        return Lock(inputs=self._inputs, platforms=platforms)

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
        for name in sorted(self._freed - known) if known else ():
            guess = nearest(name, known)
            fix = f"did you mean {guess}?" if guess else "name a package that is in the lock"
            raise BadInput(error("unknown-package", f"the lock has no package {name}", fix))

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
        self, platform: Platform, old: PlatformLock | None, sibling: PlatformLock | None
    ) -> tuple[tuple[LockedFile, ...], tuple[LockedFile, ...]]:
        from stackbuild.lock import conda
        from stackbuild.lock.uv import Target
        from stackbuild.lock.wheels import WheelResolver

        file, stack = self._file, self._stack
        glibc = self._facts.base(stack.base).glibc
        where = file.where("packages", "conda") if stack.packages.conda else file.where("python")
        self._conda = self._conda or conda.CondaResolver(self._workspace)
        specs = wanted_by(stack, self._facts).conda
        records = self._conda.solve(
            specs, platform, glibc, self._pins(old.conda if old else ()), where
        )
        python = next(str(r.version) for r in records if r.name.normalized == "python")

        resolver = WheelResolver(
            self._workspace, file, self._facts, Target(platform, python, glibc)
        )
        # Another as_of asks for that day's versions, not for the old ones that it still allows.
        is_new_day = "as_of" in self._changed and stack.as_of
        starts_over = (is_new_day or self._is_new_stack) and sibling in self._earlier_parts()
        wheels = resolver.solve(self._pins(sibling.wheels if sibling and not starts_over else ()))
        self.findings += resolver.findings
        return conda.locked_files(records, {w.name: w.version for w in wheels}, where), wheels

    def _solve_debian(
        self, platform: Platform, old: PlatformLock | None, wheels: tuple[LockedFile, ...]
    ) -> DebianLock:
        stack = self._stack
        names = wanted_by(stack, self._facts, {w.name: w.version for w in wheels}).apt
        previous = old.debian if old and "base" not in self._changed else None
        before = wanted_by(stack, self._facts, old.wheel_versions).apt if old else ()
        if previous and self._is_current("debian", previous.packages) and names == before:
            return previous

        from stackbuild.lock.debian.resolver import DebianResolver

        where = self._file.where("packages", "apt")
        resolver = DebianResolver(self._workspace, self._facts.base(stack.base), platform, where)
        # Turning security updates on asks for them now.
        keeps_pins = previous and "security_updates" not in self._changed
        lock = resolver.solve(
            names,
            security_updates=stack.security_updates,
            previous=previous,
            pins=self._pins(previous.packages) if previous and keeps_pins else (),
        )
        self.findings += resolver.findings
        return lock

    def _report_moves(self, old: PlatformLock, new: PlatformLock) -> None:
        moves = []
        for before, after in zip(_groups_of(old), _groups_of(new), strict=True):
            versions = {file.name: file.version for file in before}
            moves += [
                f"{file.name} {versions[file.name]} -> {file.version}"
                for file in after
                if versions.get(file.name, file.version) != file.version
            ]
        if moves:
            self.findings.append(note("pins-moved", "pins have moved", detail="\n".join(moves)))


def _groups_of(lock: PlatformLock) -> tuple[tuple[LockedFile, ...], ...]:
    return lock.wheels, lock.conda, lock.debian.packages, lock.cann or ()


def _files_of(lock: PlatformLock) -> list[LockedFile]:
    return [file for group in _groups_of(lock) for file in group]
