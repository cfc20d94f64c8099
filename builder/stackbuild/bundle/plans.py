"""Makes the plans of a bundle. They equal the plans of the stack that it was made from."""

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
    """Plan the bundle's images from its own lock, which is never updated.

    `checked` is the bundle's unpacked stack.
    """
    file = checked.file
    locked = LockedStack.of(checked, read_lock(file.lock_path), file.lock_path)
    available = [parse_platform(n) for n in locked.lock.platforms if n in bundle.manifest.platforms]
    if not available:
        message = "the bundle's lock has none of the bundle's platforms"
        raise BadInput(error("bad-archive", message, "create the bundle again", str(bundle.path)))
    plans = [
        make_plan(locked, chosen, recorded_stack=bundle.stack_data)
        for chosen in _choose_platforms(bundle, available, platform)
    ]
    return plans, [*locked.findings, *_version_warnings(bundle, plans)]


def _choose_platforms(
    bundle: OpenBundle, available: list[Platform], wanted: str | None
) -> list[Platform]:
    chosen = requested_platforms(wanted, available)
    for platform in chosen:
        if platform not in available:
            message = (
                f"the bundle has the files for {', '.join(map(str, available))}, not for {platform}"
            )
            fix = f"make one with `stackbuild bundle STACK --platform {platform}`"
            raise BadInput(error("unknown-platform", message, fix, str(bundle.path)))
    return chosen


def _version_warnings(bundle: OpenBundle, plans: list[Plan]) -> list[Finding]:
    manifest = bundle.manifest
    if manifest.stackbuild != __version__:
        writer = f"stackbuild {manifest.stackbuild} wrote the bundle, but this is {__version__}"
    elif any(plan.build_id != manifest.platforms[str(plan.platform)] for plan in plans):
        writer = f"a different build of stackbuild {__version__} wrote the bundle"
    else:
        return []
    message = f"{writer}, so the image's digest will differ from the original"
    fix = "to get the same digest, build with the stackbuild that wrote the bundle"
    return [warning("bundle-version", message, fix, str(bundle.path))]
