"""A stack with its compatibility data and its accelerator."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from stackbuild.accelerators.interface import Selection
from stackbuild.accelerators.registry import accelerator_named, stack_model
from stackbuild.facts.rule_context import RuleContext
from stackbuild.facts.tables import Facts
from stackbuild.lockfile.model import Repair
from stackbuild.stack.model import Stack
from stackbuild.stack.validation import KnownNames, validate
from stackbuild.stack.yaml_reader import Document


@dataclass(frozen=True)
class StackContext(RuleContext):
    """What the rules, the resolvers and the planner know about a stack."""

    # What `repair` adds to the stack's requirements while a lock is resolved.
    repairs: tuple[Repair, ...] = ()

    @functools.cached_property
    def accelerator(self) -> Selection:
        """The stack's accelerator. This is the only place where it is selected."""
        return accelerator_named(self.stack.device).select(self)


def validate_stack(document: Document, facts: Facts) -> Stack:
    """Return the stack in `document`. Raises `BadInput` with every problem that it has."""
    return validate(
        stack_model(), document, KnownNames(facts.framework_names(), facts.base_names())
    )
