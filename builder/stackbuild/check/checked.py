"""A stack file that has been read and checked."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stackbuild.check.context import StackContext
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
from stackbuild.stack.values import project_of


@dataclass(frozen=True, kw_only=True)
class CheckedStack(StackContext):
    """A stack file, with the findings of `check`."""

    # The stack together with the file that it was read from.
    file: StackFile

    @classmethod
    def of(cls, file: StackFile, facts: Facts) -> CheckedStack:
        """Wrap a loaded stack file. The rules run when `findings` is first read."""
        return cls(file.stack, facts, file.document, file=file)

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of every rule, with the stack's waivers applied."""
        found = judge(self)
        return (*with_waivers(found, self.stack.waive), *unused_waivers(self.file, found))

    @property
    def fits(self) -> bool:
        """Whether the stack passes `check`, which means that no finding is an error."""
        return not has_errors(self.findings)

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
    """Check every stack. If any file is not valid, raises `BadInput` with the findings of all."""
    checked, problems = [], list[Finding]()
    for stack in stacks:
        try:
            checked.append(check_stack(stack))
        except BadInput as failure:
            problems += failure.findings
    report = CheckReport(tuple(checked))
    if problems:
        raise BadInput(*problems, *report.findings)
    return report
