"""Describes what started a CI run, which determines how far the run is trusted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stackbuild.arguments import as_tuple

# `fork` is any run whose code may come from someone without write access to the repository.
Origin = Literal["push", "pull-request", "fork"]


@dataclass(frozen=True)
class Event:
    """The event that started a CI run. Pass it to `plan_matrix`."""

    # Only a `push` publishes images, and a `fork` never uses self-hosted runners.
    origin: Origin = "push"
    # The git revision to compare with, to build only the changed stacks. None builds every stack.
    since: str | None = None
    # The tags for the published images.
    tags: Sequence[str] = ("latest",)
    # Files whose change rebuilds every stack, such as the CI workflow.
    watched: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("tags", "watched"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
