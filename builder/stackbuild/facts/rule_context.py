"""The input of a compatibility rule, and the phrases in which a rule reports a mismatch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from stackbuild.facts.changes import PIP, Changes
from stackbuild.facts.tables import Facts
from stackbuild.stack.model import Stack
from stackbuild.stack.yaml_reader import Document, KeyPath


@dataclass(frozen=True)
class Wording:
    """Phrases for a reader who has a stack file. `explain` has others, for one who has a log."""

    subject: str = "this stack"
    hosts: str = "the hosts have"

    def subject_that(self, verb: str) -> str:
        """Return the words that introduce a checked version, such as "this stack pins"."""
        return f"{self.subject} {verb}"

    def hosts_have(self) -> str:
        """Return the words that introduce the version of the hosts' driver."""
        return self.hosts

    def change(self, choices: Mapping[str, str]) -> str:
        """Return advice to give one of these keys its new value. Empty values are left out."""
        return "set " + ", or ".join(f"{key} to {value}" for key, value in choices.items() if value)

    def cures(self, cures: Sequence[Changes]) -> str:
        """Return advice to make one of these changes, or an empty string if there are none."""
        texts: list[str] = []
        for changes in cures:
            keys = [f"{key} to {text}" for key, text in changes.items() if not key.startswith(PIP)]
            # Only the first of several alternatives needs the verb.
            verb = "" if texts and len(changes) == 1 else "set "
            steps = [verb + " and ".join(keys)] if keys else []
            steps += [self.request(text) for key, text in changes.items() if key.startswith(PIP)]
            texts.append(" and ".join(steps))
        return ", or ".join(texts)

    def request(self, requirement: str) -> str:
        """Return advice to get the Python package `requirement`."""
        return f"ask for {requirement}"

    def or_remove(self, fix: str, removal: str = "leave it out") -> str:
        """Return `fix`, with the alternative of removing the pin from the stack file."""
        return f"{fix}, or {removal}"


@dataclass(frozen=True)
class RuleContext:
    """A stack to check. It may come from a file, a log, an imported environment or this host."""

    # The stack's settings, including those that it inherits.
    stack: Stack
    facts: Facts
    # Where each of the stack's values was written.
    document: Document
    wording: Wording = Wording()
    # Finds the changes that cure the findings with a code. `check.advice.advising` sets it.
    cures: Callable[[RuleContext, str], Sequence[Changes]] | None = field(
        default=None, kw_only=True
    )

    def advice(self, code: str, first: str = "", *, unchecked: str = "") -> str:
        """Return a fix: the rule's own advice `first`, or a change of pins that cures `code`.

        `unchecked` takes the place of the changes in a context that does not search for them.
        """
        changes = self.wording.cures(self.cures(self, code)) if self.cures else unchecked
        fix = ", or ".join(filter(None, (first, changes)))
        return fix or "run `stackbuild recommend` to see what fits the hosts"

    def where(self, *path: str | int) -> str:
        """Return the `file:line` of the value at this key path."""
        return self.document.where(*path)

    def own_place(self, *paths: KeyPath) -> str:
        """Return the `file:line` of the first of `paths` that is not inherited."""
        return self.document.own_place(*paths)
