"""Converts Poetry's own notation for dependencies into requirements."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.version import Version

_BOUND = re.compile(r"(\^|~=?|[<>!=]=?)? *v?(\d[\w.*+!]*)")


def specifier_of(constraint: str) -> str:
    """Convert a constraint such as ^1.2 into a specifier.

    A specifier cannot express alternatives, so those allow any version.
    """
    if "|" in constraint:
        return ""
    bounds = []
    for operator, version in _BOUND.findall(constraint):
        if operator in ("^", "~"):
            release = Version(version.removesuffix(".*")).release
            kept = next((n for n, part in enumerate(release) if part), len(release) - 1)
            kept = kept if operator == "^" else min(1, len(release) - 1)
            upper = ".".join(map(str, (*release[:kept], release[kept] + 1)))
            bounds.append(f">={version.removesuffix('.*')},<{upper}")
        else:
            bounds.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(bounds)


def choices_of(value: Any) -> list[Mapping[str, Any]]:
    """Return a dependency's tables. It has several if they depend on the environment."""
    if isinstance(value, list):
        return value
    return [{"version": value} if isinstance(value, str) else value]


def requirements_of(table: Mapping[str, Any], *, optional: bool = False) -> Iterator[str]:
    """Yield the required, or else the optional, dependencies of one of Poetry's tables."""
    for name, value in table.items():
        for choice in choices_of(value):
            if name.lower() != "python" and bool(choice.get("optional")) == optional:
                extras = f"[{','.join(choice['extras'])}]" if choice.get("extras") else ""
                text = f"{name}{extras}{specifier_of(choice.get('version', ''))}"
                yield f"{text} ; {marker}" if (marker := _marker_of(choice)) else text


def _marker_of(choice: Mapping[str, Any]) -> str:
    markers = [f"({choice['markers']})"] if "markers" in choice else []
    if "platform" in choice:
        markers.append(f"sys_platform == '{choice['platform']}'")
    for operator, version in _BOUND.findall(specifier_of(choice.get("python", ""))):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f"{variable} {operator} '{version}'")
    return " and ".join(markers)
