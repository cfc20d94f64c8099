"""Changes a stack until `check` accepts it. The framework and its version are never changed."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from stackbuild.accelerators.ascend.config import ascend_config
from stackbuild.accelerators.cuda.config import cuda_config
from stackbuild.check.advice import advising
from stackbuild.check.context import StackContext, validate_stack
from stackbuild.check.rules import judge
from stackbuild.check.waivers import with_waivers
from stackbuild.facts.rule_context import Wording
from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding, warning
from stackbuild.importing.framework import PYTHONS
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.yaml_reader import Document
from stackbuild.versions import fields

Data = dict[str, Any]

# These are only warnings if the compatibility data is unconfirmed, but are still worth fixing.
_MISMATCH_CODES = (
    "cann-mismatch",
    "cuda-mismatch",
    "python-mismatch",
    "cudnn-mismatch",
    "nccl-mismatch",
)
_KEY_OF = {
    "cann-mismatch": ("ascend", "cann"),
    "chip-mismatch": ("ascend", "chip"),
    "cudnn-mismatch": ("cuda", "cudnn"),
    "nccl-mismatch": ("cuda", "nccl"),
}


def stack_of(data: Data, source: str, facts: Facts) -> Stack:
    """Validate `data` as a stack. Any error is reported at `source`."""
    return validate_stack(Document(source, data, {(): source}), facts)


def adjusted(
    data: Data, source: str, places: Mapping[str, str], facts: Facts, fixed: set[str]
) -> tuple[Data, list[Finding]]:
    """Return `data` with its mismatches fixed where possible, and a warning for each change.

    `places` maps each entry of packages.pip to its place in the source. The keys in `fixed` were
    chosen by the user, and are not changed.
    """
    findings: list[Finding] = []
    tried: set[Finding] = set()
    while True:
        mismatches = [one for one in _judged(data, source, facts) if one not in tried]
        mismatch = next(
            (m for m in mismatches if m.severity == "error" or m.code in _MISMATCH_CODES), None
        )
        if mismatch is None:
            return data, findings
        tried.add(mismatch)
        for changed, change in _fixes(copy.deepcopy(data), mismatch, source, facts, fixed):
            left = _judged(changed, source, facts)
            if not any(one.code == mismatch.code and one.where == mismatch.where for one in left):
                where = places.get(mismatch.where, source)
                message = f"{change}: {mismatch.message}"
                fix = f"to make a different choice, edit the stack file: {mismatch.fix}"
                findings.append(warning("pin-changed", message, fix, where, mismatch.detail))
                data = changed
                break


def _judged(data: Data, source: str, facts: Facts) -> list[Finding]:
    """Return the errors and warnings of `check`.

    For a finding about an entry of packages.pip, `where` is the text of that entry.
    """
    stack = stack_of(data, source, facts)
    document = Document(source, data, {(): source})
    document.places |= {("packages", "pip", n): text for n, text in enumerate(stack.packages.pip)}
    findings = judge(advising(StackContext(stack, facts, document, Wording("the source"))))
    return [one for one in with_waivers(findings, stack.waive) if one.severity != "note"]


def _fixes(
    data: Data, mismatch: Finding, source: str, facts: Facts, fixed: set[str]
) -> Iterator[tuple[Data, str]]:
    """Yield the possible fixes for `mismatch`, the smallest first, each with its description."""
    stack = stack_of(data, source, facts)
    section, key = _KEY_OF.get(mismatch.code, ("", ""))
    if mismatch.code == "python-mismatch" and "python" not in fixed:
        minor = fields(stack.python)[1]
        for series in sorted(PYTHONS, key=lambda series: abs(fields(series)[1] - minor)):
            yield {**data, "python": series}, f"python is set to {series}"
    elif key in data.get(section, ()):
        changed = {**data, section: {k: v for k, v in data[section].items() if k != key}}
        cann = ascend_config(stack_of(changed, source, facts), facts).cann if key == "cann" else ""
        if cann:
            changed[section] = {"cann": cann, **changed[section]}
            yield changed, f"ascend.cann is set to {cann}"
        else:
            yield changed, f"{section}.{key} is left out"
    elif mismatch.code == "cuda-mismatch" and (cuda := cuda_config(stack, facts)):
        # This distance prefers the same major release, which the source's driver can also run.
        numbers = {build.cuda: _number(build.cuda) for build in cuda.builds}
        target = _number(cuda.version or "0.0")
        for version in sorted(numbers, key=lambda version: abs(numbers[version] - target)):
            yield {**data, "cuda": {"version": version}}, f"cuda.version is set to {version}"
        if "device" not in fixed:
            yield {k: v for k, v in data.items() if k != "cuda"}, "the stack is for the CPU"
    if (entry := mismatch.where) in stack.packages.pip:
        name = project_of(entry)
        for instead, change in (([name], f"the lock chooses {name}"), ([], f"{name} is left out")):
            pip = [
                new for old in stack.packages.pip for new in (instead if old == entry else [old])
            ]
            yield {**data, "packages": {**data["packages"], "pip": pip}}, change


def _number(cuda: str) -> int:
    major, minor = fields(cuda)
    return 100 * major + minor
