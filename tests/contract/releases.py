"""Reads and writes the files that say what each release promised."""

import json
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "released"


def recorded(filename):
    """Return each release's copy of a file, by version."""
    paths = sorted(RELEASED.glob(f"*/{filename}"))
    return {path.parent.name: json.loads(path.read_text()) for path in paths}


def for_each_release(filename):
    """Run a test once for each release's copy of a file, which it takes as `promised`."""
    copies = recorded(filename)
    return pytest.mark.parametrize("promised", copies.values(), ids=copies.keys())


def as_text(value, levels=2, indent=""):
    """Return JSON in which everything below the first `levels` stays on one line."""
    if not levels or not value or not isinstance(value, dict | list):
        return json.dumps(value)
    inner = indent + "  "
    if isinstance(value, list):
        opening, closing = "[]"
        items = [as_text(item, levels - 1, inner) for item in value]
    else:
        opening, closing = "{}"
        items = [f"{json.dumps(key)}: {as_text(value[key], levels - 1, inner)}" for key in value]
    lines = ",\n".join(inner + item for item in items)
    return f"{opening}\n{lines}\n{indent}{closing}"
