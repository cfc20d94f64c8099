"""Reads a stack file, and the facts files that it names."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from stackbuild.accelerators.registry import ACCELERATORS
from stackbuild.check.context import validate_stack
from stackbuild.facts.tables import Facts, load_facts, merged, read_facts
from stackbuild.findings import BadInput, error, nearest
from stackbuild.stack.discovery import SUFFIXES, find_stack
from stackbuild.stack.file import StackFile, name_from_path
from stackbuild.stack.inheritance import read_with_ancestors
from stackbuild.stack.validation import KnownNames
from stackbuild.stack.values import is_local, listed
from stackbuild.stack.yaml_reader import Document, KeyPath


def load_stack(reference: str | Path) -> tuple[StackFile, Facts]:
    """Read a stack file. Raises `BadInput` with every problem that it has.

    The stack's own facts are read first, since they can add a framework or a base.
    """
    path = find_stack(reference)
    document, ancestors = read_with_ancestors(path)
    if isinstance(document.data, dict):
        document.data.setdefault("name", name_from_path(path))
    facts = merged([*_own_facts(path, document), load_facts()])
    return StackFile(validate_stack(document, facts), path, document, tuple(ancestors)), facts


def require_named_files(file: StackFile) -> None:
    """Raise `BadInput` if a local package or a file to copy does not exist."""
    named: dict[KeyPath, str] = {}
    for index, text in enumerate(file.stack.packages.pip):
        if is_local(text):
            named["packages", "pip", index] = text
    for index, copy in enumerate(file.stack.files):
        named["files", index, "from"] = copy.source
    _require_files(file.path, file.document, named)


def _own_facts(path: Path, document: Document) -> list[Facts]:
    """Read the files under `facts`, last first. A value of the wrong type is left to validation."""
    entries = listed(document.data.get("facts")) if isinstance(document.data, dict) else None
    if not isinstance(entries, list):
        return []
    named: dict[KeyPath, str] = {
        ("facts", index): text.strip()
        for index, text in enumerate(entries)
        if isinstance(text, str) and text.strip()
    }
    _require_files(path, document, named)
    known = KnownNames(devices={name: name for name in ACCELERATORS})
    return [read_facts(path.parent / name, known) for name in reversed(named.values())]


def _require_files(stack_path: Path, document: Document, named: Mapping[KeyPath, str]) -> None:
    findings = []
    for key, text in named.items():
        path = stack_path.parent / text
        if not os.path.exists(path):
            guess = _similar_file(path, stack_path)
            fix = f"did you mean {guess}?" if guess else "give a path relative to the stack file"
            findings.append(
                error("missing-file", f"{path} does not exist", fix, document.where(*key))
            )
    if findings:
        raise BadInput(*findings)


def _similar_file(path: Path, stack_path: Path) -> str | None:
    if not os.path.isdir(path.parent):
        return None
    beside = set(path.parent.glob("*")) - {stack_path, stack_path.with_suffix(".lock")}
    if path.suffix.lower() not in SUFFIXES:
        beside = {one for one in beside if one.suffix.lower() not in (*SUFFIXES, ".lock")}
    return nearest(path.name, sorted(one.name for one in beside))
