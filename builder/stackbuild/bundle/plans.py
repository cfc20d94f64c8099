"""The plans of a bundle, which are those of the stack that it was made from."""

from __future__ import annotations

from stackbuild import __version__
from stackbuild.bundle.reader import OpenBundle
from stackbuild.check.checked import CheckedStack
from stackbuild.check.locked import LockedStack
from stackbuild.findings import BadInput, Finding, error, warning
from stackbuild.lockfile.model import read_lock
from stackbuild.plan.model import Plan
from stackbuild.plan.planner import make_plan
from stackbuild.platforms import (
    Platform,
    parse_platform,
    requested_platforms,
)


def bundled_plans(
    bundle: OpenBundle, checked: CheckedStack, platform: str | None
) -> tuple[list[Plan], list[Finding]]:
    """`checked` is the bundle's unpacked stack. Nothing is locked anew."""
    file = checked.file
    locked = LockedStack(
        checked, read_lock(file.lock_path), file.lock_path, False, checked.findings
    )
    held = [parse_platform(n) for n in locked.lock.platforms if n in bundle.manifest.platforms]
    if not held:
        message = "the bundle's lock has none of the bundle's platforms"
        raise BadInput(error("bad-archive", message, "make it anew", str(bundle.path)))
    plans = [
        make_plan(locked, chosen, recorded_stack=bundle.stack_data)
        for chosen in _choose(bundle, held, platform)
    ]
    return plans, [*checked.findings, *_other_release(bundle, plans)]


def _choose(bundle: OpenBundle, held: list[Platform], wanted: str | None) -> list[Platform]:
    chosen = requested_platforms(wanted, held)
    for platform in chosen:
        if platform not in held:
            message = (
                f"the bundle has the files for {', '.join(map(str, held))}, not for {platform}"
            )
            fix = f"make one with `stackbuild bundle STACK --platform {platform}`"
            raise BadInput(error("unknown-platform", message, fix, str(bundle.path)))
    return chosen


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
