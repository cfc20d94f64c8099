"""Writes a stack's keys as YAML, in the style of a hand-written stack file."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from stackbuild.findings import Finding
from stackbuild.stack.model import STACK_FORMAT, Stack

_HEADING = "# Written by `stackbuild {command}`. `stackbuild schema` describes every key.\n"
_ON_ONE_LINE = ("platforms", "framework", "cuda", "ascend")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if re.fullmatch(r"\d+(\.\d+)?", data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def stack_text(
    data: Mapping[str, Any], left_out: Iterable[Finding] = (), *, command: str = "import"
) -> str:
    """Return the text of a stack file. It ends with a comment for each finding in `left_out`."""
    data = {"format": STACK_FORMAT, **data}
    if packages := {key: entries for key, entries in data.pop("packages", {}).items() if entries}:
        data["packages"] = packages
    keys = "".join(_key_text(key, data[key]) for key in Stack.model_fields if key in data)
    texts = dict.fromkeys(f"{one.where}: {one.message}" for one in left_out)
    comments = "".join(f"#   {''.join(filter(str.isprintable, text))}\n" for text in texts)
    return (
        _HEADING.format(command=command)
        + keys
        + (f"\n# Not carried over from the source:\n{comments}" if comments else "")
    )


def _key_text(key: str, value: object) -> str:
    dump = functools.partial(
        yaml.dump, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000
    )
    if key in _ON_ONE_LINE:
        return f"{key}: {dump(value, default_flow_style=True)}"
    return str(dump({key: value}))
