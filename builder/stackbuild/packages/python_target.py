"""The Python that wheels are for."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.requirements import Requirement

from stackbuild.platforms import Platform


@dataclass(frozen=True)
class Target:
    platform: Platform
    python: str
    glibc: str

    @property
    def tags(self) -> tuple[str, str]:
        """Of its interpreter and of its ABI."""
        major, minor = self.python.split(".")[:2]
        return f"cp{major}{minor}", f"cp{major}{minor}{'m' if minor == '7' else ''}"

    @property
    def markers(self) -> dict[str, str]:
        """What a requirement's marker is judged by."""
        return {
            **dict.fromkeys(("python_full_version", "implementation_version"), self.python),
            "python_version": ".".join(self.python.split(".")[:2]),
            "platform_machine": self.platform.machine,
            "platform_python_implementation": "CPython",
            "implementation_name": "cpython",
        }

    def needs(self, requirement: Requirement) -> bool:
        return not requirement.marker or requirement.marker.evaluate({**self.markers, "extra": ""})
