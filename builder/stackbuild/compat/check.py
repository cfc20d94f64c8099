"""`check` and `list`: what can be said of stack files with no network."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackbuild.compat.facts import Facts, load_facts
from stackbuild.compat.rules import judge
from stackbuild.findings import (
    BadInput,
    Fault,
    Finding,
    error,
    explaining_os_errors,
    has_errors,
    nearest,
    warning,
)
from stackbuild.stack.catalog import is_shipped, known_stacks
from stackbuild.stack.loader import StackFile, load_stack
from stackbuild.stack.values import is_local_wheel


@dataclass(frozen=True)
class Checked:
    file: StackFile
    facts: Facts
    findings: tuple[Finding, ...]

    @property
    def fits(self) -> bool:
        return not has_errors(self.findings)

    def or_raise(self) -> Checked:
        if not self.fits:
            raise Fault(*self.findings)
        return self


@dataclass(frozen=True)
class Listing:
    stacks: dict[str, StackFile]
    findings: tuple[Finding, ...]

    def as_json(self) -> list[dict[str, object]]:
        return [
            {
                "name": name,
                "path": str(file.path),
                "shipped": is_shipped(file.path),
                "locked": file.lock_path.exists(),
                "description": file.stack.description,
                "framework": file.stack.framework.model_dump(),
                "python": file.stack.python,
                "platforms": list(file.stack.platforms),
            }
            for name, file in self.stacks.items()
        ]


@explaining_os_errors()
def check_stack(stack: str | Path) -> Checked:
    """Do the pins fit together? Raises `BadInput` if the file is not a valid stack."""
    facts = load_facts()
    file = load_stack(stack, known_frameworks=facts.framework_names())
    if missing := _missing_files(file):
        raise BadInput(*missing)
    return Checked(file, facts, tuple(judge(file, facts)))


@explaining_os_errors()
def list_stacks() -> Listing:
    """The shipped stacks, and those under ./stacks."""
    stacks, findings = {}, []
    for name, path in known_stacks().items():
        try:
            stacks[name] = load_stack(path)
        except BadInput:
            fix = f"`stackbuild check {path}` says why"
            findings.append(warning("invalid-stack", f"{path} is not a valid stack", fix))
    return Listing(stacks, tuple(findings))


def _missing_files(file: StackFile) -> list[Finding]:
    named = [
        (text, file.where("packages", "pip", index))
        for index, text in enumerate(file.stack.packages.pip)
        if is_local_wheel(text)
    ]
    named += [
        (copy.source, file.where("files", index, "from"))
        for index, copy in enumerate(file.stack.files)
    ]
    findings = []
    for text, where in named:
        path = file.folder / text
        if not path.exists():
            guess = nearest(path.name, (sibling.name for sibling in path.parent.glob("*")))
            fix = f"did you mean {guess}?" if guess else "give a path relative to the stack file"
            findings.append(error("missing-file", f"{path} does not exist", fix, where))
    return findings
