"""`list`: the stacks that are known here."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.check.loading import load_stack
from stackbuild.findings import BadInput, Finding, explaining_os_errors, warning
from stackbuild.stack.discovery import known_stacks
from stackbuild.stack.file import StackFile


@dataclass(frozen=True)
class Listing:
    stacks: dict[str, StackFile]
    findings: tuple[Finding, ...]


@explaining_os_errors()
def list_stacks() -> Listing:
    """The shipped stacks, and those under ./stacks."""
    stacks, findings = {}, []
    for name, path in known_stacks().items():
        try:
            stacks[name] = load_stack(path)[0]
        except BadInput:
            fix = f"`stackbuild check {path}` says why"
            findings.append(warning("invalid-stack", f"{path} is not a valid stack", fix))
    return Listing(stacks, tuple(findings))
