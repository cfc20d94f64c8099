"""Appends rows to the tables of a YAML file, and keeps its comments, anchors and layout."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

import yaml

from derive_tables.survey import Row
from stackbuild.facts.cuda import CudaBuild
from stackbuild.facts.tables import Facts, Pairing, Release
from stackbuild.fileio import write_atomically

TABLE_OF = {Release: "releases", CudaBuild: "cuda_builds", Pairing: "pairings"}
_QUOTED_KEYS = ("versions", "python", "glibc", "cuda", "needs")


def as_yaml(row: Row) -> str:
    """Return a row on one line, in the style of the tables."""
    values = row.model_dump(exclude_defaults=True)
    values["source"] = values.pop("source")
    if "default_on" in values:
        values["default_on"] = tuple(name.removeprefix("linux/") for name in values["default_on"])

    def shown(key: str, value: str | tuple[str, ...]) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(value)}]"
        return json.dumps(value) if key in _QUOTED_KEYS else value

    return f"{{{', '.join(f'{key}: {shown(key, value)}' for key, value in values.items())}}}"


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    """Add each row at the end of its table, where it cannot take priority over another."""
    text = path.read_text(encoding="utf-8").rstrip("\n") + "\n"
    for row in rows:
        text = _with_row(text, TABLE_OF[type(row)], as_yaml(row))
    Facts.model_validate(yaml.load(text, yaml.BaseLoader))
    write_atomically(path, text.encode())


def _with_row(text: str, table: str, row: str) -> str:
    document = yaml.compose(text, yaml.BaseLoader)
    assert isinstance(document, yaml.MappingNode)
    tables = {key.value: value for key, value in document.value}
    if table not in tables:
        return f"{text}\n{table}:\n  - {row}\n"
    lines = text.splitlines(keepends=True)
    # A block ends where the next one starts, which is after that one's comment.
    end = tables[table].end_mark.line
    while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
        end -= 1
    indent = " " * tables[table].start_mark.column
    return "".join([*lines[:end], f"{indent}- {row}\n", *lines[end:]])
