"""The `list` command: lists the shipped stacks and those under ./stacks."""

from __future__ import annotations

from dataclasses import dataclass

from stackbuild.accelerators.registry import accelerator_named
from stackbuild.check.loading import load_stack
from stackbuild.facts.tables import load_facts
from stackbuild.findings import BadInput, Finding, error, explaining_os_errors, warning
from stackbuild.stack.file import StackFile
from stackbuild.stack.matrix import known_variants
from stackbuild.stack.python_sections import NO_FRAMEWORK


@dataclass(frozen=True)
class Listing:
    """The result of `list_stacks`."""

    # The valid stacks, by name.
    stacks: dict[str, StackFile]
    # A warning for each file that is not a valid stack.
    findings: tuple[Finding, ...]


@explaining_os_errors()
def list_stacks(*, framework: str | None = None, device: str | None = None) -> Listing:
    """Return the shipped stacks and those under ./stacks.

    `framework`, such as "torch", and `device`, such as "cuda", keep only the stacks for them. An
    invalid stack file is skipped with a warning. Raises `BadInput` for an unknown name.
    """
    device = device and accelerator_named(device.lower()).name
    spellings = load_facts().framework_names() | {NO_FRAMEWORK: NO_FRAMEWORK}
    stacks, findings = {}, []
    for name, path in known_variants().items():
        try:
            stacks[name], facts = load_stack(path)
            spellings |= facts.framework_names()
        except BadInput:
            fix = f"run `stackbuild check {path}` to see why"
            findings.append(warning("invalid-stack", f"{path} is not a valid stack", fix))
    if framework and not (wanted := spellings.get(framework.lower())):
        fix = f"use one of: {', '.join(dict.fromkeys(spellings.values()))}"
        raise BadInput(
            error("usage", f"{framework!r} is not a known framework", fix, "--framework")
        )
    kept = {
        name: file
        for name, file in stacks.items()
        if (not framework or file.stack.framework.name == wanted)
        and device in (None, file.stack.device)
    }
    return Listing(kept, tuple(findings))
