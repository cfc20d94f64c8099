"""The input of a compatibility rule, and the phrases in which a rule reports a mismatch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from stackbuild.facts.tables import Facts
from stackbuild.stack.model import Stack
from stackbuild.stack.yaml_reader import Document, KeyPath


@dataclass(frozen=True)
class Wording:
    """Phrases for a reader who has a stack file. `explain` has others, for one who has a log."""

    subject: str = "this stack"

    def subject_that(self, verb: str) -> str:
        """Return the words that introduce a checked version, such as "this stack pins"."""
        return f"{self.subject} {verb}"

    def hosts_have(self) -> str:
        """Return the words that introduce the version of the hosts' driver."""
        return "the hosts have"

    def change(self, choices: Mapping[str, str]) -> str:
        """Return advice to give one of these keys its new value. Empty values are left out."""
        return "set " + ", or ".join(f"{key} to {value}" for key, value in choices.items() if value)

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

    def where(self, *path: str | int) -> str:
        """Return the `file:line` of the value at this key path."""
        return self.document.where(*path)

    def own_place(self, *paths: KeyPath) -> str:
        """Return the `file:line` of the first of `paths` that is not inherited."""
        return self.document.own_place(*paths)
