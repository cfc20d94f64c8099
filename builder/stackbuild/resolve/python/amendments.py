"""Records which installed requirements the stack's `overrides` and `excludes` change."""

from __future__ import annotations

import email
from collections.abc import Iterator, Mapping

from stackbuild.lockfile.model import Amendment
from stackbuild.packages.wheel_contents import WheelContents
from stackbuild.project.requirement_lines import requirement_in
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import project_of


def amendments_of(
    stack: Stack, versions: Mapping[str, str], contents: Mapping[str, WheelContents]
) -> Iterator[Amendment]:
    """Yield an amendment for each package that is excluded, or is overridden and installed."""
    overridden = {project_of(text) for text in stack.overrides} & versions.keys()
    for package in sorted({*overridden, *stack.excludes}):
        version = versions.get(package)
        requirers = (name for name, wheel in contents.items() if _is_unmet(wheel, package, version))
        yield Amendment(package=package, version=version, required_by=tuple(requirers))


def _is_unmet(wheel: WheelContents, package: str, version: str | None) -> bool:
    texts = email.message_from_string(wheel.metadata).get_all("Requires-Dist", [])
    own = filter(None, (requirement_in(text) for text in texts if project_of(text) == package))
    return any(not version or not one.specifier.contains(version, prereleases=True) for one in own)
