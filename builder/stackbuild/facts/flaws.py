"""Warns about releases that have known defects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from stackbuild.facts.gpus import Gpu
from stackbuild.facts.rows import within
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding, warning


def flaws_of(
    context: RuleContext, versions: Mapping[str, str], gpus: Iterable[Gpu] = ()
) -> Iterator[Finding]:
    """Warn about each known defect of these versions.

    The keys of `versions` are the framework's name, `cudnn` or `nccl`. A defect that affects only
    some GPUs is reported if one of `gpus` is affected.
    """
    capabilities = [gpu.capability for gpu in gpus]
    for flaw in context.facts.flaws:
        version = versions.get(flaw.package)
        applies = not flaw.cards or any(within(number, flaw.cards) for number in capabilities)
        applies = applies and flaw.framework in (None, context.stack.framework.name)
        if version and flaw.is_about(flaw.package, version) and applies:
            where = context.own_place(("cuda", flaw.package), ("framework", "version"))
            if flaw.package == context.stack.framework.name:
                where = context.where("framework", "version")
            yield warning("bad-release", flaw.why, flaw.fix, where)
