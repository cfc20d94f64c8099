"""The shape of the facts about CANN and Ascend chips."""

from __future__ import annotations

from stackbuild.facts.rows import Fact, PackageFact, Range
from stackbuild.stack import values


class Cann(Fact):
    """One release. `confirmed` says whether `internal` was seen in a real installation."""

    name: values.CannName
    community: tuple[values.CannName, ...] = ()
    # The first two fields of compiler/version.info, which is what MindSpore checks.
    internal: str | None = None
    # The driver that it was released with, and the series (such as 25.2) that it works with.
    driver: str | None = None
    drivers: Range = ""
    python: Range = ""
    torch_npu: tuple[values.ExactVersion, ...] = ()
    # False where Huawei's download needs a login.
    public: bool = True


class Chip(Fact):
    """`name` is a family, as CANN's kernel packages name it."""

    name: str
    title: str
    aliases: tuple[str, ...] = ()
    cann: Range = ""


class ChipLimit(PackageFact):
    chips: tuple[str, ...]
    why: str
    instead: str
