"""Describes the Python that wheels are selected for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.requirements import Requirement

from stackbuild.platforms import Platform

# Stands for the newest release of a Python series, as in 3.12.99, before one is locked.
ANY_PATCH = 99


@dataclass(frozen=True)
class Target:
    """The platform, Python version and glibc version that wheels must support."""

    platform: Platform
    python: str
    glibc: str

    def __str__(self) -> str:
        return f"Python {self.python.removesuffix(f'.{ANY_PATCH}')} on {self.platform}"

    @property
    def tags(self) -> tuple[str, str]:
        """The interpreter tag and the ABI tag, such as ("cp37", "cp37m")."""
        major, minor = self.python.split(".")[:2]
        return f"cp{major}{minor}", f"cp{major}{minor}{'m' if minor == '7' else ''}"

    @property
    def markers(self) -> dict[str, str]:
        """The values against which environment markers are evaluated."""
        return {
            **dict.fromkeys(("python_full_version", "implementation_version"), self.python),
            "python_version": ".".join(self.python.split(".")[:2]),
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "implementation_name": "cpython",
        }

    def needs(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        """Return whether the requirement applies to this target when only `extras` are selected."""
        marker, environments = requirement.marker, ({"extra": one} for one in ("", *extras))
        return not marker or any(marker.evaluate(self.markers | one) for one in environments)
