"""What the image says about itself, or what can be told of an environment that is no image."""

from __future__ import annotations

import importlib.util
import json
import os
import re
from typing import Any

from smoke_tests.traits import FRAMEWORKS, traits_of

DEFAULT_DIRECTORY = "/etc/stackbuild"


class Records:
    def __init__(self, build: dict[str, Any], lock: dict[str, Any] | None) -> None:
        self.build = build
        # The part for this platform.
        self.lock = lock

    @classmethod
    def of_image(cls, directory: str) -> Records:
        def read(name: str) -> Any:
            with open(os.path.join(directory, name), encoding="utf-8") as stream:
                return json.load(stream)

        build = read("build.json")
        return cls(build, read("stack.lock")["platforms"][build["platform"]])

    @classmethod
    def of_environment(cls, framework: str) -> Records:
        return cls({"framework": framework, "device": _device_of_build(framework)}, None)

    def locked(self, group: str) -> list[dict[str, Any]]:
        """The lock's "wheels", "conda" or "debian" entries."""
        lock = self.lock or {}
        entries = lock.get("base", lock[group])["packages"] if group == "debian" else lock[group]
        sources = lock.get("sources", ()) if group == "wheels" else ()
        return [*entries, *({**source["archive"], "is_built": True} for source in sources)]


def installed_frameworks() -> list[str]:
    return [name for name in FRAMEWORKS if importlib.util.find_spec(name)]


def _device_of_build(framework: str) -> str | None:
    """None if its one build is for every device."""
    traits = traits_of(framework)
    for module, device in traits.device_modules.items():
        if importlib.util.find_spec(module):
            return device
    spec = importlib.util.find_spec(framework)
    directory = os.path.dirname(spec.origin or "") if spec else ""
    for path in (os.path.join(directory, name) for name in ("version.py", "version/__init__.py")):
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as stream:
                if re.search(r"^cuda(_version)?\b[^=\n]*= *['\"]\d", stream.read(), re.MULTILINE):
                    return "cuda"
    return None if traits.has_one_build_for_all_devices else "cpu"
