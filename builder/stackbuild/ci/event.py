"""What started a CI run, and so how far it is trusted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# `fork` is any run of code that the repository's own people have not pushed.
Origin = Literal["push", "pull-request", "fork"]


@dataclass(frozen=True)
class Event:
    origin: Origin = "push"
    # The revision to compare with. None builds every stack.
    since: str | None = None
    tags: str | tuple[str, ...] = ("latest",)
    # Files of the CI system that shape every image.
    watched: str | tuple[str, ...] = ()
