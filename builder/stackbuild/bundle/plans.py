"""The plans of a bundle, which are those of the stack that it was made from."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic import Field

from stackbuild import __version__
from stackbuild.bundle.reader import OpenBundle
from stackbuild.check.checked import Checked
from stackbuild.check.locked import Locked
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.lockfile.model import read_lock
from stackbuild.plan.planner import Plan, make_plan
from stackbuild.platforms import Platform, host_platform, named_platform, parse_platform
from stackbuild.stack.model import Stack


class _RelocatedStack(Stack):
    """Reads its inputs from where they were unpacked, and records them as they were written."""

    written: dict[str, Any] = Field(exclude=True)

    def as_data(self) -> dict[str, Any]:
        return self.written


def bundled_plans(
    bundle: OpenBundle, checked: Checked, platform: str | None
) -> tuple[list[Plan], list[Finding]]:
    """`checked` is the bundle's unpacked stack. Nothing is locked anew."""
    file = checked.file
    stack = _RelocatedStack.model_construct(**dict(file.stack), written=bundle.stack_data)
    checked = replace(checked, file=replace(file, stack=stack))
    locked = Locked(checked, read_lock(file.lock_path), file.lock_path, False, checked.findings)
    held = [parse_platform(n) for n in locked.lock.platforms if n in bundle.manifest.platforms]
    if not held:
        message = "the bundle's lock has none of the bundle's platforms"
        raise BadInput(error("bad-archive", message, "make it anew", str(bundle.path)))
    plans = [make_plan(locked, chosen) for chosen in _choose(bundle, held, platform)]
    return plans, [*checked.findings, *_other_release(bundle, plans)]


def _choose(bundle: OpenBundle, held: list[Platform], wanted: str | None) -> list[Platform]:
    if wanted is None:
        return [host_platform() if host_platform() in held else held[0]]
    chosen = held if wanted.lower() == "all" else list(map(named_platform, wanted.split(",")))
    for platform in chosen:
        if platform not in held:
            message = (
                f"the bundle has the files for {', '.join(map(str, held))}, not for {platform}"
            )
            fix = f"make one with `stackbuild bundle STACK --platform {platform}`"
            raise BadInput(error("unknown-platform", message, fix, str(bundle.path)))
    return list(dict.fromkeys(chosen))


def _other_release(bundle: OpenBundle, plans: list[Plan]) -> list[Finding]:
    manifest = bundle.manifest
    if manifest.stackbuild != __version__:
        writer = f"stackbuild {manifest.stackbuild} wrote it, and this is {__version__}"
    elif any(plan.build_id != manifest.platforms[str(plan.platform)] for plan in plans):
        writer = f"another copy of stackbuild {__version__} wrote it, which plans another image"
    else:
        return []
    message = f"{writer}, so the digest will not be the original's"
    fix = "for the same digest, build with the stackbuild that wrote it"
    return [warning("bundle-version", message, fix, str(bundle.path))]
