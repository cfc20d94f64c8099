"""Chooses the runners for CI jobs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from stackbuild.accelerators.registry import ACCELERATORS
from stackbuild.findings import BadInput, error
from stackbuild.platforms import AMD64, ARM64, Platform, parse_platform

_HOSTED = {AMD64: ("ubuntu-24.04",), ARM64: ("ubuntu-24.04-arm",)}
_FORM = re.compile(r"(\w+)(?:/([\w/]+))?=([^\s,]+(?:,[^\s,]+)*)", re.IGNORECASE)


@dataclass(frozen=True)
class Runners:
    """The labels of the user's runners, by device and platform.

    GitHub-hosted runners are the default for the CPU.
    """

    own: dict[tuple[str, Platform], tuple[str, ...]]

    def choose(self, device: str, platform: Platform) -> tuple[str, tuple[str, ...]]:
        """Return the device to test on and its runner's labels. Without a runner, use the CPU."""
        if labels := self.own.get((device, platform)):
            return device, labels
        return "cpu", self.own.get(("cpu", platform), _HOSTED[platform])


def parse_runners(texts: Iterable[str]) -> Runners:
    """Parse the values of --runner, each of the form DEVICE[/ARCH]=LABELS."""

    def refused(message: str, fix: str) -> BadInput:
        return BadInput(error("usage", message, fix, "--runner"))

    own: dict[tuple[str, Platform], tuple[str, ...]] = {}
    for text in texts:
        match = _FORM.fullmatch(text)
        if not match or match[1].lower() not in ACCELERATORS:
            fix = f"start with one of {', '.join(ACCELERATORS)}, and use no spaces, "
            fix += "as in ascend/arm64=self-hosted,npu"
            raise refused(f"{text!r} is not DEVICE[/ARCH]=LABELS", fix)
        try:
            device, platform = match[1].lower(), parse_platform(match[2] or AMD64.arch)
        except ValueError as cause:
            raise refused(str(cause), "use amd64 or arm64") from cause
        if (device, platform) in own:
            fix = "give it once; a runner must have all the labels that are listed"
            raise refused(f"{device}/{platform.arch} is given twice", fix)
        own[device, platform] = tuple(match[3].split(","))
    return Runners(own)
