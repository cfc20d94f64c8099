"""Recovers the stack from an image that stackbuild built."""

from __future__ import annotations

from typing import Any

from stackbuild.findings import Finding
from stackbuild.images.metadata import STACK_PATH
from stackbuild.importing.environment import not_carried
from stackbuild.secrets import is_secret
from stackbuild.stack.model import Stack
from stackbuild.stack.pip_entries import is_local


def portable(stack: Stack, source: str) -> tuple[dict[str, Any], list[Finding]]:
    """Return the stack's keys without local files and secrets, and a warning for each omission."""
    data, findings = stack.as_data(), []
    why = "it needs files from the directory of the original stack file"
    fix = f"copy it from /{STACK_PATH} in the image"
    del data["name"], data["format"]
    local = [entry for entry in stack.packages.pip if is_local(entry)]
    for entry in local:
        data["packages"]["pip"].remove(entry)
        findings.append(not_carried(entry, why, fix, source))
    keys = ["files", "facts", "project"]
    if stack.files or stack.project or local:
        # Commands and tests may use the files that are left out.
        keys += ["run", "tests", "entrypoint", "healthcheck"]
    for key in keys:
        if data.pop(key, None):
            findings.append(not_carried(f"`{key}`", why, fix, source))
    if data.get("ascend", {}).pop("installers", None):
        findings.append(not_carried("ascend.installers", why, fix, source))
    for env in (data.get("env", {}), data.get("source_builds", {}).get("env", {})):
        for name in [name for name, value in env.items() if is_secret(name, value)]:
            del env[name]
            advice = "set it when the container starts"
            findings.append(not_carried(name, "it looks like a secret", advice, source))
    return data, findings
