"""What started a CI run, and so how far it is trusted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stackbuild.arguments import as_tuple

# `fork` is any run of code that the repository's own people have not pushed.
Origin = Literal["push", "pull-request", "fork"]


@dataclass(frozen=True)
class Event:
    origin: Origin = "push"
    # The revision to compare with. None builds every stack.
    since: str | None = None
    tags: Sequence[str] = ("latest",)
    # Files of the CI system that shape every image.
    watched: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("tags", "watched"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
