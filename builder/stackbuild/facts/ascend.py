"""The types of the compatibility data for CANN and Ascend chips."""

from __future__ import annotations

from stackbuild.facts.rows import Fact, PackageFact, Range
from stackbuild.stack import values


class Cann(Fact):
    """One CANN release. `confirmed` says whether `internal` was seen in a real installation."""

    name: values.CannName
    community: tuple[values.CannName, ...] = ()
    # The first two fields of compiler/version.info, which is what MindSpore checks.
    internal: str | None = None
    # The driver that it was released with, and the series (such as 25.2) that it works with.
    driver: str | None = None
    drivers: Range = ""
    # False if Huawei only names these series as working. An older driver is then not an error.
    lists_all_drivers: bool = True
    python: Range = ""
    # Of several builds for one version of torch, the last is the default.
    torch_npu: tuple[values.ExactVersion, ...] = ()
    # False if the builds for neighbouring releases may work too. They are then not an error.
    lists_all_torch_npu: bool = True
    # False if the download needs a Huawei account.
    public: bool = True


class Chip(Fact):
    """A family of Ascend chips. `name` is the one that CANN's kernel packages use."""

    name: str
    title: str
    aliases: tuple[str, ...] = ()
    # The CANN versions that have kernels for it.
    cann: Range = ""


class ChipLimit(PackageFact):
    """Versions of a framework that do not support some chips, and what to use instead."""

    chips: tuple[str, ...]
    why: str
    instead: str
