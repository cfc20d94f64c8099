"""Lists the frameworks, and what the runner must know about each before any check starts."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Mapping, NamedTuple

_DIRECTORY = Path(__file__).with_name("frameworks")

FRAMEWORKS = tuple(sorted(path.stem for path in _DIRECTORY.glob("[!_]*.py")))


class Traits(NamedTuple):
    """How a framework differs from the others."""

    # Modules that, if installed, show which device an environment is for.
    device_modules: Mapping[str, str] = {}
    has_one_build_for_all_devices: bool = False
    has_pynative_mode: bool = False
    has_collectives_on_one_device: bool = False
    why_no_collectives_on_cpu: str | None = None


def traits_of(framework: str) -> Traits:
    """Return a framework's traits, or the defaults if it has no module here.

    They are parsed from the module's source, because importing a framework can crash or hang, and
    that must only fail a check.
    """
    if framework not in FRAMEWORKS:
        return Traits()
    path = _DIRECTORY / f"{framework}.py"
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "TRAITS":
            return Traits(**ast.literal_eval(node.value))
    return Traits()
