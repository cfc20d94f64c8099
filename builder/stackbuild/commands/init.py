"""The `init` command: writes a new stack file."""

from __future__ import annotations

import json
import os
from pathlib import Path

from stackbuild.check.loading import load_stack
from stackbuild.fileio import write_atomically
from stackbuild.findings import BadInput, error, explaining_os_errors
from stackbuild.stack.discovery import LOCAL_STACKS, SUFFIXES, is_shipped
from stackbuild.stack.file import name_from_path
from stackbuild.stack.model import STACK_FORMAT

_OWN_PINS = """\
python: "3.9"
framework: {name: mindspore, version: 2.0.0}   # `stackbuild list` shows others
"""
_OPTIONAL_KEYS = """\
packages:
  pip: []
  conda: []
  apt: []

# platforms: [linux/amd64, linux/arm64]
# env: {OMP_NUM_THREADS: "4"}
# files:
#   - {from: train.py, to: /workspace/}
# run:
#   - python -m py_compile train.py
# workdir: /workspace
# command: [python, train.py]
"""


@explaining_os_errors()
def init_stack(name: str, *, example: str | None = None, force: bool = False) -> Path:
    """Write a new stack file to start from, and return its path.

    The file is stacks/NAME.yaml. If `name` ends in .yaml or contains a directory, it is used as the
    path. `example` names a stack that the new one extends.

    Raises `BadInput` if the file exists and `force` is not set, or if `example` is not a valid
    stack.
    """
    path = Path(name)
    if not name.lower().endswith(SUFFIXES):
        named = Path(f"{name}.yaml")
        path = named if os.sep in name else LOCAL_STACKS / f"{name_from_path(named)}.yaml"
    if path.exists() and not force:
        fix = "choose another name, or pass --force to replace it"
        raise BadInput(error("exists", f"{path} already exists", fix))
    pins = _OWN_PINS
    if example:
        parent = load_stack(example)[0].path
        is_named = is_shipped(parent) and parent.stem == example.lower()
        reference = parent.stem if is_named else os.path.relpath(parent, path.parent)
        if parent.resolve() == path.resolve():
            raise BadInput(error("usage", f"{path} cannot extend itself", "choose another name"))
        pins = f"extends: {json.dumps(reference, ensure_ascii=False)}\n"
    heading = f"# `stackbuild schema` describes every key.\nformat: {STACK_FORMAT}\n"
    write_atomically(path, (heading + pins + _OPTIONAL_KEYS).encode())
    return path
