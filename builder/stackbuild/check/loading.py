"""Reads a stack file, and the facts files that it names."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from stackbuild.accelerators.registry import ACCELERATORS
from stackbuild.check.context import validate_stack
from stackbuild.check.framework_choice import with_declared_framework
from stackbuild.facts.tables import Facts, load_facts, merged, read_facts
from stackbuild.findings import BadInput, error, nearest
from stackbuild.project.markers import may_hold
from stackbuild.stack.discovery import SUFFIXES
from stackbuild.stack.file import StackFile
from stackbuild.stack.matrix import StackSource, read_stack
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import included_file, is_local
from stackbuild.stack.validation import KnownNames
from stackbuild.stack.values import listed
from stackbuild.stack.yaml_reader import Document, KeyPath


def load_stack(reference: str | Path) -> tuple[StackFile, Facts]:
    """Read a stack file. Raises `BadInput` with every problem that it has.

    The stack's own facts are read first, since they can add a framework or a base.
    """
    return load_source(read_stack(reference))


def load_source(source: StackSource) -> tuple[StackFile, Facts]:
    """Validate a stack's document, and add what the files that it refers to declare."""
    path, document = source.path, source.document
    facts = merged([*_own_facts(path, document), load_facts()])
    file = StackFile(validate_stack(document, facts), path, document, source.ancestors)
    file = replace(file, stack=_without_idle_overrides(file.stack), is_variant=source.is_variant)
    included: frozenset[int] = frozenset()
    if file.stack.project or any(map(included_file, file.stack.packages.pip)):
        # Imported here, since most stacks need none of these readers.
        from stackbuild.project.expansion import expand

        file, included = expand(file)
    return with_declared_framework(file, facts, included), facts


def _without_idle_overrides(stack: Stack) -> Stack:
    """Remove the overrides that are for another Python. uv would leave their packages out."""
    kept = (
        text for text in stack.overrides if may_hold(Requirement(text).marker, stack.python_series)
    )
    return stack.model_copy(update={"overrides": tuple(kept)}) if stack.overrides else stack


def require_named_files(file: StackFile) -> None:
    """Raise `BadInput` if a local package or a file to copy does not exist."""
    named: dict[KeyPath, str] = {}
    for index, text in enumerate(file.stack.packages.pip):
        if is_local(text):
            named["packages", "pip", index] = text
    for index, copy in enumerate(file.stack.files):
        if not copy.is_url:
            named["files", index, "from"] = copy.source
        if copy.ignore:
            named["files", index, "ignore"] = copy.ignore
    if file.stack.project and file.stack.project.ignore:
        named["project", "ignore"] = file.stack.project.ignore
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
