"""Writes stack files, and runs stackbuild as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).parents[2]
STACKBUILD = (sys.executable, "-m", "stackbuild")


def write_stack(path="stack.yaml", **keys):
    stack = {"python": "3.9", "framework": {"name": "mindspore", "version": "2.0.0"}, **keys}
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(stack, sort_keys=False))
    return path


def run(*argv, status=0, env=None, **options):
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in argv], env=variables, capture_output=True, text=True, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def stackbuild(*arguments, before=(), **options):
    """Run stackbuild, and assert that it prints no traceback. `before` is a wrapper command."""
    result = run(*before, *STACKBUILD, *arguments, **options)
    assert "builder/stackbuild/" not in result.stderr, f"a traceback:\n{result.stderr}"
    return result


def report(*arguments, **options):
    return json.loads(stackbuild(*arguments, "--json", **options).stdout)


def codes(findings):
    """Return the finding codes of a JSON report, an error or a result."""
    if isinstance(findings, dict):
        return [finding["code"] for finding in findings["findings"]]
    return [finding.code for finding in getattr(findings, "value", findings).findings]
