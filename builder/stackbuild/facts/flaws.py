"""Warns of the releases that are known to be bad."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from stackbuild.facts.gpus import Gpu
from stackbuild.facts.rows import within
from stackbuild.facts.rule_context import RuleContext
from stackbuild.findings import Finding, warning


def flaws_of(
    context: RuleContext, versions: Mapping[str, str], cards: Iterable[Gpu] = ()
) -> Iterator[Finding]:
    """`versions` are those of the framework, `cudnn` or `nccl`."""
    capabilities = [card.capability for card in cards]
    for flaw in context.facts.flaws:
        version = versions.get(flaw.package)
        is_met = not flaw.cards or any(within(number, flaw.cards) for number in capabilities)
        is_met = is_met and flaw.framework in (None, context.stack.framework.name)
        if version and flaw.is_about(flaw.package, version) and is_met:
            where = context.own_place(("cuda", flaw.package), ("framework", "version"))
            if flaw.package == context.stack.framework.name:
                where = context.where("framework", "version")
            yield warning("bad-release", flaw.why, flaw.fix, where)
