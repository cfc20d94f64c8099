"""What the image says about itself."""

from __future__ import annotations

import json
import os
from typing import Any

DEFAULT_FOLDER = "/etc/stackbuild"


class Records:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.build: dict[str, Any] = self._read("build.json")

    def locked(self, group: str) -> list[dict[str, Any]]:
        """The lock's "wheels", "conda" or "debian" entries for this image's platform."""
        part = self._read("stack.lock")["platforms"][self.build["platform"]]
        entries: list[dict[str, Any]] = (
            part[group]["packages"] if group == "debian" else part[group]
        )
        if group == "wheels":
            entries += [
                {**source["archive"], "is_built": True} for source in part.get("sources", ())
            ]
        return entries

    def _read(self, name: str) -> Any:
        with open(os.path.join(self._folder, name), encoding="utf-8") as stream:
            return json.load(stream)
