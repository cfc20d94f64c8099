"""Reports the secrets in a stack file, which the image records, and those in copied files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from stackbuild.check.context import StackContext
from stackbuild.check.waivers import waived
from stackbuild.findings import Finding, error, warning
from stackbuild.secret_scan import Suspect, looks_like_secret, secret_assignments, suspects_in_text
from stackbuild.stack.yaml_reader import KeyPath

_COMMAND_KEYS = ("run", "tests", "command", "entrypoint", "healthcheck")
_FIX = "remove it, and pass it when a container starts, with `-e NAME` or a mounted file"


def secret_finding(
    suspect: Suspect, subject: str, fix: str, where: str, waivers: Mapping[str, str]
) -> Finding:
    """Return the finding for a suspect in `subject`, a file's relative path or a stack's key.

    A waiver may name the subject, or a directory that it is in.
    """
    message = f"{subject} has {suspect.what}, and anyone who can pull the image could read it"
    if suspect.is_certain:
        finding = error("secret", message, fix, where)
    else:
        finding = warning("possible-secret", message, fix, where)
    own = f"{finding.code}/{re.sub(r'[^a-z0-9_./-]', '_', subject.lower())}"[:200]
    finding = replace(finding, fix=f"{fix}; if it is not secret, add `waive: {{{own}: REASON}}`")
    for waiver, reason in waivers.items():
        if f"{own}/".startswith(f"{waiver.rstrip('/')}/"):
            return waived(finding, reason)
    return finding


def stack_has_no_secrets(context: StackContext) -> Iterator[Finding]:
    """Report each value of the stack that is a secret, or that looks like one."""
    for path, text in _texts(context.stack.as_data(), ()):
        suspects = list(suspects_in_text(text))
        if "env" in path and looks_like_secret(str(path[-1]), text):
            suspects.append(Suspect("the name of a secret", is_certain=False))
        if path[0] in _COMMAND_KEYS:
            suspects += [Suspect(f"a value for {n}", False) for n, _ in secret_assignments(text)]
        if suspects:
            strongest = min(suspects, key=lambda one: not one.is_certain)
            subject = ".".join(part for part in path if isinstance(part, str))
            where = context.where(*path)
            yield secret_finding(strongest, subject, _FIX, where, context.stack.waive)


def _texts(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, key))
