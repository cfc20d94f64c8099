"""Reads the event that started a GitHub Actions run, and writes a step's outputs."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stackbuild.ci.event import Event, Origin
from stackbuild.findings import BadInput, error, explaining_os_errors

# Only someone with write access to the repository can start these events, or choose their code.
_TRUSTED = ("push", "release", "schedule", "workflow_dispatch")


def _path_in(variable: str) -> Path:
    if not os.environ.get(variable):
        fix = "leave the option out, unless this is a step in GitHub Actions"
        raise BadInput(error("usage", f"{variable} is not set", fix, "--github"))
    return Path(os.environ[variable])


def _field(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _origin(name: str, payload: object) -> Origin:
    if name == "pull_request":
        # The head has no repository once its fork is deleted.
        head, base = (_field(payload, "pull_request", s, "repo", "id") for s in ("head", "base"))
        return "pull-request" if head and head == base else "fork"
    if name == "merge_group":
        return "pull-request"
    return "push" if name in _TRUSTED and not _field(payload, "repository", "fork") else "fork"


def _tags(payload: object) -> tuple[str, ...]:
    ref, tags = os.environ.get("GITHUB_REF", ""), [os.environ.get("GITHUB_SHA", "")[:12]]
    if ref.startswith("refs/tags/"):
        name = re.sub(r"[^\w.-]", "-", ref.removeprefix("refs/tags/"), flags=re.ASCII)
        tags.append(name.lstrip(".-")[:128])
    # A schedule runs only on the default branch.
    is_scheduled = os.environ.get("GITHUB_EVENT_NAME") == "schedule"
    if is_scheduled or ref == f"refs/heads/{_field(payload, 'repository', 'default_branch')}":
        tags.append("latest")
    return tuple(filter(None, tags))


def read_event() -> Event:
    """Return the event of this run, from GitHub's environment variables and event file."""
    path = _path_in("GITHUB_EVENT_PATH")
    try:
        payload = json.loads(path.read_bytes())
    except (OSError, ValueError) as cause:
        message, fix = "GitHub's event cannot be read as JSON", "check GITHUB_EVENT_PATH"
        raise BadInput(error("unreadable", message, fix, str(path))) from cause
    name = os.environ.get("GITHUB_EVENT_NAME", "")
    since = {
        # A git tag must name an image of every stack, even when the tag is moved.
        "push": not os.environ.get("GITHUB_REF", "").startswith("refs/tags/")
        and _field(payload, "before"),
        "pull_request": _field(payload, "pull_request", "base", "sha"),
        "merge_group": _field(payload, "merge_group", "base_sha"),
    }.get(name)
    # The calling workflow sets stackbuild's version and the registry, so it affects every image.
    workflow = re.findall(
        r"/(\.github/workflows/[^@]+)@", os.environ.get("GITHUB_WORKFLOW_REF", "")
    )
    return Event(
        _origin(name, payload), str(since) if since else None, _tags(payload), (*workflow,)
    )


@explaining_os_errors()
def write_results(outputs: Mapping[str, object], summary: str) -> None:
    """Append `outputs`, as JSON, to the step's outputs, and `summary` to its Markdown summary."""
    # A JSON value is a single line, so it cannot inject another output.
    lines = "".join(f"{name}={json.dumps(value)}\n" for name, value in outputs.items())
    for variable, text in (("GITHUB_OUTPUT", lines), ("GITHUB_STEP_SUMMARY", summary)):
        with _path_in(variable).open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(text)
