"""Which frameworks there are, and what the runner must know of each before any check starts."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Mapping, NamedTuple

_DIRECTORY = Path(__file__).with_name("frameworks")

FRAMEWORKS = tuple(sorted(path.stem for path in _DIRECTORY.glob("[!_]*.py")))


class Traits(NamedTuple):
    # Modules that, if installed, show which device an environment is for.
    device_modules: Mapping[str, str] = {}
    has_one_build_for_all_devices: bool = False
    has_pynative_mode: bool = False
    has_collectives_on_one_card: bool = False
    why_no_collectives_on_cpu: str | None = None


def traits_of(framework: str) -> Traits:
    """Read from the module's text: an import may crash or hang, which must only fail a check."""
    path = _DIRECTORY / f"{framework}.py"
    for node in ast.parse(path.read_bytes()).body if framework in FRAMEWORKS else ():
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "TRAITS":
            return Traits(**ast.literal_eval(node.value))
    return Traits()
