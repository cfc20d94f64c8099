"""Lists the CANN releases that a stack could choose, for advice and for `recommend`."""

from __future__ import annotations

from collections.abc import Iterator

from stackbuild.accelerators.ascend.config import (
    TORCH_NPU,
    accepts,
    ascend_config,
    known_cann,
    torch_npu_builds,
)
from stackbuild.accelerators.interface import Toolkit
from stackbuild.facts.changes import PIP
from stackbuild.facts.rows import within
from stackbuild.facts.tables import Facts
from stackbuild.stack.model import Stack


def cann_choices(stack: Stack, facts: Facts) -> Iterator[Toolkit]:
    """Yield each CANN that the stack's release works with: its own first, and else the newest."""
    framework, current = stack.framework, ascend_config(stack, facts).cann
    release = facts.release(framework.name, framework.version)
    pins = [str(pin.specifier) for _, pin in stack.packages.requirements(TORCH_NPU)]
    own, newest_first = release.cann if release else None, known_cann(facts)[::-1]
    for cann in sorted(newest_first, key=lambda cann: cann.name != own):
        builds = torch_npu_builds(cann, framework.version) if framework.name == "torch" else []
        if not builds and not (release and accepts(release, cann)):
            continue
        further = {}
        if builds and not any(all(within(build, pin) for pin in pins) for build in builds):
            further[PIP + TORCH_NPU] = f"{TORCH_NPU}=={builds[-1]}"
        yield Toolkit(
            f"CANN {cann.name}", {"ascend.cann": cann.name}, cann.name == current, further
        )
