"""Validates a document against a model, and turns each error into a finding with a fix."""

from __future__ import annotations

import re
import typing
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from stackbuild.findings import BadInput, Finding, error, nearest
from stackbuild.stack.yaml_reader import Document


class Model(BaseModel):
    """The base of all file models: immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def keys_set(self, *left_out: str) -> dict[str, Any]:
        """Return the keys that differ from their defaults as JSON data, without `left_out`."""
        return self.model_dump(
            mode="json", by_alias=True, exclude=set(left_out), exclude_defaults=True
        )


@dataclass(frozen=True)
class KnownNames:
    """The names that a document may use. They come from the compatibility data and the registry.

    Each mapping takes an accepted spelling to the canonical name.
    """

    frameworks: dict[str, str] = field(default_factory=dict)
    bases: dict[str, str] = field(default_factory=dict)
    devices: dict[str, str] = field(default_factory=dict)


class Invalid(ValueError):
    """The error that a validator raises, with what is wrong and how to fix it."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.fix = fix


M = TypeVar("M", bound=BaseModel)

# The parts that pydantic adds to an error's path for a member of a union, or for a mapping's key.
_FORM = re.compile(r"\[key\]$|function-\w+\[|dict\[|Installers$|BaseImage$|str$")
_EXPECTED = {
    "string_type": "text; quote it if it contains ': ' or starts with a bracket",
    "tuple_type": "a list, such as [a, b]",
    "dict_type": "a mapping, such as {key: value}",
    "model_type": "a mapping, such as {key: value}",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
}


def validate(model: type[M], document: Document, known: KnownNames | None = None) -> M:
    """Return the document's data as an instance of `model`.

    Raises `BadInput` with every problem of the document, in the order of their lines.
    """
    problems = list(document.problems)
    try:
        data = {} if document.data is None else document.data
        value = model.model_validate(data, context=known)
    except ValidationError as cause:
        problems += [
            _explain(model, document, details) for details in _relevant_errors(cause.errors())
        ]
    if problems:
        raise BadInput(*sorted(problems, key=_line_of))
    return value


def _relevant_errors(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Where a value may have several forms, keep only the errors of the form that it has."""

    def is_of_another_form(details: ErrorDetails) -> bool:
        last = str(details["loc"][-1]) if details["loc"] else ""
        return details["type"].endswith("_type") and bool(_FORM.match(last))

    kept: list[ErrorDetails] = []
    for details in sorted(errors, key=is_of_another_form):
        path = tuple(part for part in details["loc"] if not _FORM.match(str(part)))
        if not is_of_another_form(details) or all(k["loc"][: len(path)] != path for k in kept):
            kept.append({**details, "loc": path})
    return kept


def _line_of(finding: Finding) -> tuple[str, int]:
    name, _, line = finding.where.rpartition(":")
    return name, int(line) if line.isdigit() else 0


def _explain(model: type[BaseModel], document: Document, details: ErrorDetails) -> Finding:
    path = details["loc"]
    where = document.where(*path)
    name = _dotted(path) or "the file"
    if details["type"] == "extra_forbidden":
        known = _fields_at(model, path[:-1])
        guess = nearest(str(path[-1]), known)
        fix = f"did you mean `{guess}`?" if guess else f"use one of: {', '.join(known)}"
        if parent := next((key for key in known if path[-1] in _inner_keys(known[key])), None):
            fix = f"put it under `{parent}`"
        if re.search("[:\uff1a]", str(path[-1])):
            fix = "write an ASCII colon and a space after the key"
        return error("unknown-key", f"unknown key `{name}`", fix, where)
    if details["type"] == "missing":
        examples = _fields_at(model, path[:-1])[str(path[-1])].examples
        fix = f"add it, such as `{path[-1]}: {_flow(examples[0])}`" if examples else "add it"
        return error("missing-key", f"`{name}` is required", fix, where)
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, Invalid):
        return error("invalid-value", f"{name}: {cause}", cause.fix, where)
    if expected := _EXPECTED.get(details["type"]):
        if details["type"] == "model_type":
            expected = f"a mapping with the keys {', '.join(_fields_at(model, path))}"
        return error("invalid-value", f"{name} has the wrong type", f"write {expected}", where)
    return error("invalid-value", f"{name}: {details['msg']}", "correct the value", where)


def _flow(example: object) -> str:
    if isinstance(example, dict):
        return "{" + ", ".join(f"{key}: {value}" for key, value in example.items()) + "}"
    return str(example)


def _dotted(path: Sequence[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in path)
    return "".join(parts).removeprefix(".")


def _fields_at(model: type[BaseModel], path: Sequence[str | int]) -> dict[str, Any]:
    fields = {info.alias or name: info for name, info in model.model_fields.items()}
    for index, part in enumerate(path):
        if part in fields and (inner := _model_in(fields[str(part)].annotation)):
            return _fields_at(inner, path[index + 1 :])
    return fields


def _inner_keys(info: Any) -> list[str]:
    inner = _model_in(info.annotation)
    return list(_fields_at(inner, ())) if inner else []


def _model_in(annotation: object) -> type[BaseModel] | None:
    if arguments := typing.get_args(annotation):
        return next(filter(None, map(_model_in, arguments)), None)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return None
