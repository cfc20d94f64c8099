#!/usr/bin/env python3
"""Writes the reference part of docs/python.md from the code of `stackbuild.api`.

With --check, it writes nothing, and exits with 1 if the page is out of date.
"""

from __future__ import annotations

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
import types
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stackbuild import api
from stackbuild.fileio import write_atomically

PAGE = Path(__file__).resolve().parents[1] / "docs/python.md"
MARKER = "<!-- scripts/generate-python-docs.py writes everything below this line. -->\n"
WIDTH = 100
# Attributes of these types are for stackbuild's own use.
INTERNAL_TYPES = ("Document", "Facts", "Selection", "Wording")


def type_text(hint: Any) -> str:
    """Spell a type as a user would, without module names and validators."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(dict.fromkeys(map(type_text, arguments)))
    if origin is typing.Literal:
        return " | ".join(map(repr, arguments))
    if origin is typing.ClassVar:
        return type_text(arguments[0])
    if origin:
        return f"{origin.__name__}[{', '.join(map(type_text, arguments))}]"
    if isinstance(hint, list):
        return f"[{', '.join(map(type_text, hint))}]"
    return {Ellipsis: "...", None: "None", types.NoneType: "None"}.get(hint) or hint.__name__


def definition_of(value: Any) -> ast.FunctionDef | ast.ClassDef:
    [node] = ast.parse(textwrap.dedent(inspect.getsource(value))).body
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    return node


def docstring_of(value: Any) -> str:
    return ast.get_docstring(definition_of(value)) or ""


def summary_of(value: Any) -> str:
    return " ".join(docstring_of(value).partition("\n\n")[0].split())


def signature_of(function: Callable[..., Any]) -> str:
    hints, parameters = typing.get_type_hints(function), []
    for parameter in inspect.signature(function).parameters.values():
        is_after_star = any(text.startswith("*") for text in parameters)
        if parameter.kind is parameter.KEYWORD_ONLY and not is_after_star:
            parameters.append("*")
        star = "*" if parameter.kind is parameter.VAR_POSITIONAL else ""
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parameters.append(f"{star}{parameter.name}: {type_text(hints[parameter.name])}{default}")
    result = type_text(hints["return"])
    one_line = f"{function.__name__}({', '.join(parameters)}) -> {result}"
    if len(one_line) <= WIDTH:
        return one_line
    lines = "".join(f"    {text},\n" for text in parameters)
    return f"{function.__name__}(\n{lines}) -> {result}"


def comments_of(cls: type) -> dict[str, str]:
    """Map each field of a class to the comment above it."""
    pattern = r"((?:^    # .*\n)+)    (\w+):"
    found = re.findall(pattern, inspect.getsource(cls), re.MULTILINE)
    return {name: " ".join(comment.replace("    # ", "").split()) for comment, name in found}


def default_of(cls: type, name: str) -> str:
    """Return the default of a field, for the classes that callers construct."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    default = next((field.default for field in fields if field.name == name), dataclasses.MISSING)
    is_input = cls in (api.Access, api.Cluster, api.Event, api.Login, api.Signing, api.Volume)
    return f" = {default!r}" if is_input and default is not dataclasses.MISSING else ""


def members_of(cls: type) -> Iterator[tuple[str, str, str]]:
    """Yield the name, type and meaning of each public field and property."""
    hints = typing.get_type_hints(cls)
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("stackbuild"):
            continue
        comments = comments_of(base)
        for name in inspect.get_annotations(base):
            described = cls.model_fields[name].description if issubclass(cls, BaseModel) else None
            kind = type_text(hints[name]) + default_of(cls, name)
            yield name, kind, described or comments.get(name, "")
        for name, member in list(vars(base).items()):
            if getter := getattr(member, "fget", None) or getattr(member, "func", None):
                yield name, type_text(typing.get_type_hints(getter)["return"]), summary_of(getter)


def class_section(name: str, cls: type) -> str:
    rows = [
        "| "
        + " | ".join(cell.replace("|", "\\|") for cell in (f"`{member}`", f"`{kind}`", meaning))
        for member, kind, meaning in members_of(cls)
        if not member.startswith("_") and kind not in INTERNAL_TYPES
    ]
    table = ["| Field | Type | Meaning |", "|---|---|---|", *(f"{row} |" for row in rows)]
    parts = [f"### {name}", docstring_of(cls), "\n".join(table) if rows else ""]
    return "\n\n".join(filter(None, parts))


def reference() -> str:
    exported = {name: getattr(api, name) for name in sorted(api.__all__)}
    # An alias has another name than its value.
    named = {name: value for name, value in exported.items() if value.__name__ == name}
    sections = ["## Functions"]
    for name, value in named.items():
        if not isinstance(value, type):
            code = f"```text\n{signature_of(value)}\n```"
            sections.append(f"### {name}\n\n{code}\n\n{docstring_of(value)}")
    sections.append("## Types")
    sections += [class_section(name, cls) for name, cls in named.items() if isinstance(cls, type)]
    return "\n\n".join(sections) + "\n"


def main() -> int:
    present = PAGE.read_text("utf-8")
    current = f"{present.partition(MARKER)[0]}{MARKER}\n{reference()}"
    if "--check" not in sys.argv[1:]:
        write_atomically(PAGE, current.encode())
    elif current != present:
        print(f"{PAGE} is out of date; run {sys.argv[0]}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
