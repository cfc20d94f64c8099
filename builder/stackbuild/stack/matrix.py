"""Implements `matrix`: one stack file stands for several stacks, which are called its variants.

A variant is addressed as if it were a file beside the real one. For train.yaml, that can be
train-py3.11-cuda.yaml. Its lock has the same name, so nothing else needs to know about variants.
"""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackbuild.findings import BadInput, error
from stackbuild.stack.discovery import LOCAL_STACKS, SUFFIXES, find_stack, known_stacks
from stackbuild.stack.file import name_from_path
from stackbuild.stack.inheritance import read_with_ancestors
from stackbuild.stack.yaml_reader import Document

MAX_VARIANTS = 100

_AXES = ("python", "framework", "device")
_ACCELERATORS = ("cuda", "ascend")


@dataclass(frozen=True)
class StackSource:
    """The merged document of one stack, and where it comes from."""

    # For a variant, no file has this path.
    path: Path
    document: Document
    # The files that it extends. For a variant, the first is the file with the matrix.
    ancestors: tuple[Path, ...]
    is_variant: bool = False


def read_stack(reference: str | Path) -> StackSource:
    """Read a stack or a variant. Raises `BadInput` for a file that has several variants."""
    first, *others = sources = _sources_of(reference)
    if others:
        names = ", ".join(source.path.stem for source in sources)
        message = f"{reference} has a matrix, but this command takes one stack"
        fix = f"name one variant, such as {first.path}"
        raise BadInput(error("usage", message, fix, detail=f"The variants: {names}"))
    return first


def with_variants(references: Iterable[str | Path]) -> Iterator[str | Path]:
    """Yield the references, with each file that has a matrix replaced by its variants.

    A reference that cannot be read is kept, and reported when it is checked.
    """
    for reference in references:
        paths: list[str | Path] = [reference]
        with suppress(BadInput):
            sources = _sources_of(reference)
            paths = [source.path for source in sources] if len(sources) > 1 else paths
        yield from paths


def stack_path(reference: str | Path) -> Path:
    """Return the path of a stack or a variant. Raises `BadInput` if there is none."""
    try:
        return find_stack(reference)
    except BadInput:
        if variant := _find_variant(str(reference)):
            return variant.path
        raise


def known_variants() -> dict[str, Path]:
    """Map the names of the shipped stacks, and of the stacks and variants under ./stacks."""
    found = {}
    for path in known_stacks().values():
        is_local = path.parent == LOCAL_STACKS
        for one in map(Path, with_variants([path]) if is_local else [path]):
            found[one.stem.lower()] = one
    return found


def _sources_of(reference: str | Path) -> list[StackSource]:
    try:
        path = find_stack(reference)
    except BadInput:
        if variant := _find_variant(str(reference)):
            return [variant]
        raise
    return _expanded(path)


def _find_variant(text: str) -> StackSource | None:
    wanted = Path(text)
    stem = (wanted.stem if wanted.suffix.lower() in SUFFIXES else wanted.name).lower()
    directories = [LOCAL_STACKS, wanted.parent] if stem == text.lower() else [wanted.parent]
    files = (path for directory in directories for path in sorted(directory.glob("*.*")))
    for path in files:
        if path.suffix.lower() in SUFFIXES and stem.startswith(f"{path.stem.lower()}-"):
            with suppress(BadInput):
                for source in _expanded(path):
                    if source.path.stem.lower() == stem:
                        return source
    return None


def _expanded(path: Path) -> list[StackSource]:
    document, ancestors = read_with_ancestors(path)
    if isinstance(document.data, dict):
        document.data.setdefault("name", name_from_path(path))
    if not isinstance(document.data, dict) or "matrix" not in document.data:
        return [StackSource(path, document, tuple(ancestors))]
    axes, sources = _axes(document), {}
    for combination in itertools.product(*(enumerate(choices) for choices in axes.values())):
        variant, suffix = copy.deepcopy(document), ""
        del variant.data["matrix"]
        for axis, (index, choice) in zip(axes, combination, strict=True):
            suffix += "-" + _apply(variant, axis, choice, document.where("matrix", axis, index))
        if suffix in sources:
            message = f"two variants would both be called {path.stem}{suffix}"
            raise _invalid(message, "remove the repeated choice", document.where("matrix"))
        variant.data["name"] = f"{variant.data['name']}{suffix}"
        own_path = path.with_name(f"{path.stem}{suffix}{path.suffix}")
        sources[suffix] = StackSource(own_path, variant, (path, *ancestors), is_variant=True)
    return list(sources.values())


def _axes(document: Document) -> dict[str, list[Any]]:
    matrix, count = document.data["matrix"], 1
    fix = f"give lists under {', '.join(_AXES)}, such as `python: [3.11, 3.12]`"
    if not isinstance(matrix, dict) or not matrix:
        raise _invalid("`matrix` has no lists", fix, document.where("matrix"))
    for axis, choices in matrix.items():
        where = document.where("matrix", axis)
        if axis not in _AXES:
            raise BadInput(error("unknown-key", f"unknown key `matrix.{axis}`", fix, where))
        if not isinstance(choices, list) or not choices or not all(choices):
            raise _invalid(f"matrix.{axis} is not a list of choices", fix, where)
        count *= len(choices)
    if count > MAX_VARIANTS:
        message = f"the matrix has more than {MAX_VARIANTS} variants"
        raise BadInput(error("input-limit", message, "list fewer", document.where("matrix")))
    return {axis: matrix[axis] for axis in _AXES if axis in matrix}


def _apply(document: Document, axis: str, choice: Any, where: str) -> str:
    """Set one choice in the document, and return its part of the variant's name."""
    data = document.data
    if axis == "python":
        key, value, label = axis, choice, f"py{choice}"
    elif axis == "framework":
        key, value = axis, _framework(data.get(axis), choice)
        label = f"{value.get('name', '')}{value.get('version', '')}"
    else:
        key, value, label = _device(data, choice, where)
    if value is not None:
        data[key] = value
        document.places = {path: at for path, at in document.places.items() if path[:1] != (key,)}
        document.places[key,] = where
    return re.sub(r"[^a-z0-9.]+", "-", label.lower()).strip("-.")


def _framework(own: Any, choice: Any) -> dict[str, Any]:
    """Return the `framework` key for a choice, which is a mapping, a name or a version."""
    if isinstance(choice, dict):
        return choice
    if str(choice)[:1].isalpha():
        return {"name": choice}
    name = own.get("name") if isinstance(own, dict) else own
    return {"name": name, "version": choice} if name else {"version": choice}


def _device(data: dict[str, Any], choice: Any, where: str) -> tuple[str, Any, str]:
    """Remove the other accelerators from `data`. Return the chosen key, its value and a label."""
    name, settings = next(iter(choice.items())) if isinstance(choice, dict) else (choice, {})
    name = str(name).lower()
    if name not in ("cpu", *_ACCELERATORS) or (isinstance(choice, dict) and len(choice) > 1):
        fix = 'write cpu, cuda or ascend, or one with its keys, such as {cuda: "12.8"}'
        raise _invalid("matrix.device has a choice that is not a device", fix, where)
    shared = {key: data.pop(key, None) for key in _ACCELERATORS}.get(name)
    if name == "cpu":
        return name, None, name
    keys = {**_section(name, shared), **_section(name, settings)}
    texts = [text for text in _section(name, settings).values() if isinstance(text, str)]
    return name, keys, name + "-".join(texts)


def _section(device: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value[:1].isdigit():
        return {"version" if device == "cuda" else "cann": value}
    return value if isinstance(value, dict) else {}


def _invalid(message: str, fix: str, where: str) -> BadInput:
    return BadInput(error("invalid-value", message, fix, where))
