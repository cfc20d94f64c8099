"""Writes a first stack file."""

from __future__ import annotations

import json
import os
from pathlib import Path

from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, error, explaining_os_errors
from stackbuild.stack.catalog import LOCAL_STACKS, SUFFIXES
from stackbuild.stack.loader import load_stack, name_from_path

DEFAULT_EXAMPLE = "mindspore-2.0-cpu"

_OPTIONAL_KEYS = """
# platforms: [linux/amd64, linux/arm64]   # default: this host's
# env: {OMP_NUM_THREADS: "4"}
# files:
#   - {from: train.py, to: /workspace/}
# run:
#   - python -m py_compile train.py
# workdir: /workspace
# command: [python, train.py]
"""


@explaining_os_errors()
def init_stack(name: str, *, example: str = DEFAULT_EXAMPLE, force: bool = False) -> Path:
    """Write stacks/NAME.yaml (or `name`, if it ends in .yaml) with the pins of `example`."""
    path = Path(name)
    if not name.lower().endswith(SUFFIXES):
        named = Path(f"{name}.yaml")
        path = named if os.sep in name else LOCAL_STACKS / f"{name_from_path(named)}.yaml"
    if path.exists() and not force:
        fix = "choose another name, or pass --force to replace it"
        raise BadInput(error("exists", f"{path} already exists", fix))
    pins = load_stack(example).stack.as_data()
    lines = ["# `stackbuild schema` describes every key."]
    for key in ("format", "base", "python", "framework", "ascend", "profile", "as_of"):
        if key in pins:
            lines.append(f"{key}: {_flow(pins[key])}")
    lines.append("packages:")
    for kind in ("pip", "conda", "apt"):
        lines.append(f"  {kind}: {_flow(pins.get('packages', {}).get(kind, []))}")
    write_atomically(path, ("\n".join(lines) + "\n" + _OPTIONAL_KEYS).encode())
    return path


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)
