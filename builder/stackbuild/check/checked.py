"""`check`: what can be said of stack files with no network."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackbuild.check.rules import judge
from stackbuild.check.waivers import unused_waivers, with_waivers
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Facts, load_facts, merged, read_facts
from stackbuild.findings import (
    BadInput,
    Fault,
    Finding,
    error,
    explaining_os_errors,
    has_errors,
    nearest,
)
from stackbuild.stack.discovery import SUFFIXES
from stackbuild.stack.loader import StackFile, load_stack
from stackbuild.stack.values import is_local


@dataclass(frozen=True)
class Checked:
    file: StackFile
    facts: Facts
    findings: tuple[Finding, ...]

    @property
    def context(self) -> RuleContext:
        return RuleContext(self.file.stack, self.facts, self.file.document)

    @property
    def fits(self) -> bool:
        return not has_errors(self.findings)

    def or_raise(self) -> Checked:
        if not self.fits:
            raise Fault(*self.findings)
        return self


@dataclass(frozen=True)
class CheckReport:
    stacks: tuple[Checked, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for checked in self.stacks for finding in checked.findings)

    def or_raise(self) -> CheckReport:
        if has_errors(self.findings):
            raise Fault(*self.findings)
        return self


@explaining_os_errors()
def check_stack(stack: str | Path) -> Checked:
    facts = load_facts()
    file = load_stack(stack, known_frameworks=facts.framework_names())
    if missing := _missing_files(file):
        raise BadInput(*missing)
    own_facts = [read_facts(file.folder / name) for name in reversed(file.stack.facts)]
    facts = merged([*own_facts, facts])
    findings = judge(RuleContext(file.stack, facts, file.document))
    findings = [*with_waivers(findings, file.stack.waive), *unused_waivers(file, findings)]
    return Checked(file, facts, tuple(findings))


def _missing_files(file: StackFile) -> list[Finding]:
    named = [
        (text, file.where("packages", "pip", index))
        for index, text in enumerate(file.stack.packages.pip)
        if is_local(text)
    ]
    named += [
        (copy.source, file.where("files", index, "from"))
        for index, copy in enumerate(file.stack.files)
    ]
    named += [(name, file.where("facts", index)) for index, name in enumerate(file.stack.facts)]
    findings = []
    for text, where in named:
        path = file.folder / text
        if not path.exists():
            beside = set(path.parent.glob("*")) - {file.path, file.lock_path}
            if path.suffix.lower() not in SUFFIXES:
                beside = {one for one in beside if one.suffix.lower() not in (*SUFFIXES, ".lock")}
            guess = nearest(path.name, sorted(one.name for one in beside))
            fix = f"did you mean {guess}?" if guess else "give a path relative to the stack file"
            findings.append(error("missing-file", f"{path} does not exist", fix, where))
    return findings
