"""The stack inside an image that stackbuild made, without what lay beside its file."""

from __future__ import annotations

from typing import Any

from stackbuild.findings import Finding
from stackbuild.images.metadata import STACK_PATH
from stackbuild.importing.environment import not_carried
from stackbuild.secrets import is_secret
from stackbuild.stack.model import Stack
from stackbuild.stack.values import is_local


def portable(stack: Stack, source: str) -> tuple[dict[str, Any], list[Finding]]:
    data, findings = stack.as_data(), []
    why, fix = "it needs files that lay beside the stack", f"copy it from /{STACK_PATH}"
    del data["name"], data["format"]
    local = [entry for entry in stack.packages.pip if is_local(entry)]
    for entry in local:
        data["packages"]["pip"].remove(entry)
        findings.append(not_carried(entry, why, fix, source))
    # Commands may use what is gone.
    for key in ("files", "facts", *(("run", "tests") if stack.files or local else ())):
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
