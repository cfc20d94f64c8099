"""The `list` command: lists the shipped stacks and those under ./stacks."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.check.loading import load_stack
from stackbuild.findings import BadInput, Finding, explaining_os_errors, warning
from stackbuild.stack.file import StackFile
from stackbuild.stack.matrix import known_variants


@dataclass(frozen=True)
class Listing:
    """The result of `list_stacks`."""

    # The valid stacks, by name.
    stacks: dict[str, StackFile]
    # A warning for each file that is not a valid stack.
    findings: tuple[Finding, ...]


@explaining_os_errors()
def list_stacks() -> Listing:
    """Return the shipped stacks and those under ./stacks.

    An invalid stack file is skipped with a warning.
    """
    stacks, findings = {}, []
    for name, path in known_variants().items():
        try:
            stacks[name] = load_stack(path)[0]
        except BadInput:
            fix = f"run `stackbuild check {path}` to see why"
            findings.append(warning("invalid-stack", f"{path} is not a valid stack", fix))
    return Listing(stacks, tuple(findings))
