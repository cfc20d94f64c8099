"""Writes Markdown for GitHub: the body of a pull request, and the summary of a run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from stackbuild.fileio import human_size
from stackbuild.findings import Finding
from stackbuild.lockfile.changes import Change
from stackbuild.lockfile.diff import Diff, PlatformDiff
from stackbuild.outputs import NO_PROPOSAL, PROPOSAL_OPENING

# GitHub's limit is in characters. Counting bytes is safe, since there are never fewer bytes.
MAX_BODY = 65536
_MAX_FAILURE = 2000
_CUT = "\nThere is no room for the rest. `stackbuild diff` shows every change.\n"


def _code(text: object) -> str:
    """Format text as inline code, so that a name from a package index cannot mention or link."""
    plain = " ".join(str(text).replace("`", "'").split())
    return "`" + plain.replace("|", "\\|") + "`" if plain else ""


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows)]


def code_block(text: str) -> str:
    """Return `text` in a code fence that is longer than any run of backticks in it."""
    fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", text)])))
    return f"{fence}\n{text}\n{fence}\n"


def _pull(part: PlatformDiff) -> str:
    if not part.total_bytes:
        return "removed"
    about = "" if part.is_exact else "about "
    return f"{about}{human_size(part.pull_bytes)} of {human_size(part.total_bytes)}"


def _details(path: Path, diff: Diff) -> list[str]:
    # Most changes are the same on every platform.
    platforms: dict[Change, list[str]] = {}
    for part in diff.platforms:
        for change in part.changes:
            platforms.setdefault(change, []).append(part.platform.removeprefix("linux/"))
    rows = []
    for change, names in platforms.items():
        before, after = _code(change.before or ""), _code(change.after or "")
        after = "another file" if before == after else after or "removed"
        rows.append((_code(change.name), change.group, before or "new", after, ", ".join(names)))
    for key, values in diff.inputs.items():
        before, after = (_code(json.dumps(value)) for value in values)
        rows.append((_code(key), "the stack", before, after, ""))
    head = ("Package", "From", "Before", "After", "Platforms")
    return [f"\n### {_code(path)}\n\n", *_table(head, rows)]


def proposal_text(updated: Mapping[Path, Diff], failed: Mapping[Path, Sequence[Finding]]) -> str:
    """Return the body of the pull request that updates the locks.

    The most important part comes first, since the end is cut off at GitHub's size limit.
    """
    pieces = [NO_PROPOSAL]
    if updated:
        rows = [
            (_code(path), part.platform, str(len(part.changes)), _pull(part))
            for path, diff in updated.items()
            for part in diff.platforms
        ]
        pieces = [PROPOSAL_OPENING, "\n"]
        pieces += _table(("Stack", "Platform", "Changes", "To pull"), rows)
    for path, findings in failed.items():
        text = "\n".join(map(str, findings))[:_MAX_FAILURE]
        pieces.append(f"\n### {_code(path)} could not be updated\n\n{code_block(text)}")
    for path, diff in updated.items():
        pieces += _details(path, diff)
    room = MAX_BODY - len(_CUT)
    for count, piece in enumerate(pieces):
        room -= len(piece.encode(errors="replace"))
        if room < 0:
            return "".join(pieces[:count]) + _CUT
    return "".join(pieces)
