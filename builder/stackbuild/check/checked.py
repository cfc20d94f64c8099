"""A stack file that has been read and checked."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from stackbuild.check.advice import advising, findings_with
from stackbuild.check.context import StackContext
from stackbuild.check.left_out import left_out_files
from stackbuild.check.loading import load_stack, require_named_files
from stackbuild.check.rules import judge
from stackbuild.check.waivers import unused_waivers, with_waivers
from stackbuild.facts.tables import Facts
from stackbuild.findings import (
    BadInput,
    Fault,
    Finding,
    explaining_os_errors,
    has_errors,
)
from stackbuild.stack.file import StackFile
from stackbuild.stack.matrix import with_variants
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.python_sections import NO_FRAMEWORK, Framework


@dataclass(frozen=True, kw_only=True)
class CheckedStack(StackContext):
    """A stack file, with the findings of `check`."""

    # The stack together with the file that it was read from.
    file: StackFile

    @classmethod
    def of(cls, file: StackFile, facts: Facts) -> CheckedStack:
        """Wrap a loaded stack file. The rules run when `findings` is first read.

        If the file leaves the framework's version open, `stack` has none until it is locked.
        """
        stack = file.stack
        if not stack.framework.is_exact:
            stack = stack.with_framework(Framework(name=NO_FRAMEWORK))
        return cls(stack, facts, file.document, file=file)

    def with_framework(self, framework: Framework) -> CheckedStack:
        """Return this stack with the framework that locking chose for it."""
        return replace(self, stack=self.stack.with_framework(framework))

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of every rule, with the stack's waivers applied."""
        found = [*self.file.findings, *judge(advising(self)), *left_out_files(self.file)]
        if self.file.is_variant:
            remark = f"In the variant {self.stack.name}."
            found = [replace(one, detail=f"{one.detail}\n{remark}".strip()) for one in found]
        return (*with_waivers(found, self.stack.waive), *unused_waivers(self.file, found))

    @property
    def fits(self) -> bool:
        """Whether the stack passes `check`, which means that no finding is an error."""
        return not has_errors(self.findings)

    @property
    def has_fitting_versions(self) -> bool:
        """Whether its pins pass `check`, and name a build of the framework that is known."""
        findings = findings_with(self, {})
        return not has_errors(findings) and all(one.code != "cuda-mismatch" for one in findings)

    def where_package(self, *names: str) -> str:
        """Return the `file:line` of the first of these packages that the stack names."""
        named = [project_of(text) for text in self.stack.packages.pip]
        for name in names:
            if name in named:
                return self.where("packages", "pip", named.index(name))
        return self.where("packages")

    def or_raise(self) -> CheckedStack:
        """Return this stack if it has no errors. Otherwise raise `Fault` with its findings."""
        if not self.fits:
            raise Fault(*self.findings)
        return self


@dataclass(frozen=True)
class CheckReport:
    """The result of checking one or more stacks."""

    stacks: tuple[CheckedStack, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of all the stacks, in order."""
        return tuple(finding for checked in self.stacks for finding in checked.findings)

    def or_raise(self) -> CheckReport:
        """Return this report if it has no errors. Otherwise raise `Fault` with its findings."""
        if has_errors(self.findings):
            raise Fault(*self.findings)
        return self


@explaining_os_errors()
def check_stack(stack: str | Path) -> CheckedStack:
    """Read and check one stack. Raises `BadInput` if the file is not a valid stack."""
    file, facts = load_stack(stack)
    require_named_files(file)
    return CheckedStack.of(file, facts)


def check_all(stacks: Iterable[str | Path]) -> CheckReport:
    """Check every stack and variant. If one is not valid, raises `BadInput` with all findings."""
    checked, problems = [], list[Finding]()
    for stack in with_variants(stacks):
        try:
            checked.append(check_stack(stack))
        except BadInput as failure:
            problems += failure.findings
    report = CheckReport(tuple(checked))
    if problems:
        raise BadInput(*problems, *report.findings)
    return report
