"""The `propose` command: updates locks to the newest versions, and describes the changes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from stackbuild.accelerators.ascend.licence import Consent
from stackbuild.ci.markdown import proposal_text
from stackbuild.ci.selection import select_stacks
from stackbuild.commands.diff import diff_locks
from stackbuild.commands.lock import lock_stack
from stackbuild.fileio import write_atomically
from stackbuild.findings import Finding, StackbuildError, explaining_os_errors, note
from stackbuild.lockfile.diff import Diff
from stackbuild.outputs import Output, require_replaceable
from stackbuild.progress import Progress
from stackbuild.settings import Settings
from stackbuild.stack.discovery import is_shipped
from stackbuild.workspace import open_workspace


@dataclass(frozen=True)
class Proposal:
    """The result of `propose_updates`."""

    # The changes to each updated lock, by the stack's path.
    updated: dict[Path, Diff]
    # The errors of each stack that could not be updated, by its path. Its lock is unchanged.
    failed: dict[Path, tuple[Finding, ...]]
    # A description of the changes in Markdown, short enough for a pull request.
    body: str
    findings: tuple[Finding, ...]


@explaining_os_errors()
def propose_updates(
    *stacks: str | Path,
    output: str | Path | None = None,
    accept_eula: Consent = False,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Proposal:
    """Update the stacks' locks to the newest versions, and describe the changes in Markdown.

    By default, it takes the stacks under ./stacks. A stack that has no lock is skipped. The
    description is also written to `output`, if that is given. `accept_eula` is as for
    `build_stacks`.

    A stack that fails does not stop the others: it keeps its lock, and is listed in `failed`.
    """
    if output:
        require_replaceable(Path(output), Output.PROPOSAL)
    updated, failed, findings = {}, {}, list[Finding]()
    for path in select_stacks(stacks):
        if is_shipped(path) and not path.resolve().is_relative_to(Path.cwd()):
            message, fix = "its lock comes with stackbuild", "extend it in a stack of your own"
            findings.append(note("left-out", message, fix, path.stem))
            continue
        if not path.with_suffix(".lock").exists():
            fix = f"run `stackbuild lock {path}`"
            findings.append(note("left-out", "it has no lock to update", fix, str(path)))
            continue
        try:
            diff, found = _update(path, accept_eula, settings, progress)
        except StackbuildError as failure:
            diff, found = None, failure.findings
            failed[path] = found
        if diff:
            updated[path] = diff
        findings += [replace(one, where=one.where or str(path)) for one in found]
    body = proposal_text(updated, failed)
    if output:
        write_atomically(Path(output), body.encode(errors="replace"))
    return Proposal(updated, failed, body, tuple(findings))


@explaining_os_errors()
def _update(
    path: Path, accept_eula: Consent, settings: Settings | None, progress: Progress | None
) -> tuple[Diff | None, tuple[Finding, ...]]:
    lock_path = path.with_suffix(".lock")
    before, kept = lock_path.read_bytes(), None
    try:
        locked = lock_stack(
            path, update=True, accept_eula=accept_eula, settings=settings, progress=progress
        )
        with open_workspace(settings) as workspace, workspace.cache.scratch() as scratch:
            (scratch / "before.lock").write_bytes(before)
            diff = diff_locks(scratch / "before.lock", path, settings=settings, progress=progress)
        # A newer Debian snapshot date alone, with the same files, is not worth a new image.
        if diff.inputs or any(part.changes for part in diff.platforms):
            kept = diff
        return kept, locked.findings
    finally:
        if not kept and lock_path.read_bytes() != before:
            write_atomically(lock_path, before)
