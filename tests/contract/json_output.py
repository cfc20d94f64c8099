"""Runs a command with --json, and compares its keys and exit status with each release's."""

import json
import subprocess
from collections import defaultdict

from click.testing import CliRunner

from stackbuild.cli.main import cli
from tests.contract.releases import recorded
from tests.support.commands import STACKBUILD

# The keys of these objects are data, such as the names of this host's libraries.
KEYED_BY_DATA = (".libraries",)
JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "list",
    dict: "object",
}


def in_process(*arguments):
    """Return the exit status and the output. It saves the start-up time of a new process."""
    words = [*map(str, arguments), "--json"]
    result = CliRunner().invoke(cli, words, catch_exceptions=False)
    assert result.stdout, result.stderr
    return result.exit_code, json.loads(result.stdout)


def in_subprocess(*arguments):
    argv = [*STACKBUILD, *map(str, arguments), "--json"]
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def typed_paths(value, path=""):
    yield path, JSON_TYPES[type(value)]
    if isinstance(value, list):
        for item in value:
            yield from typed_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from typed_paths(item, f"{path}.{'*' if path in KEYED_BY_DATA else key}")


def describe_output(status, output):
    """Return the status and, under the path of each object, the types of its keys."""
    if status == 0 and isinstance(output.get("findings"), list):
        # Warnings come and go. The cases that fail record the keys of a finding.
        output = {**output, "findings": []}
    types = defaultdict(set)
    for path, name in typed_paths(output):
        types[path].add(name)
    described = {"status": status}
    for path in sorted(filter(None, types)):
        parent, _, key = path.rpartition(".")
        described.setdefault(parent or ".", {})[key] = " | ".join(sorted(types[path]))
    return described


def breaks(promised, current):
    """Yield each incompatible change. Any value may be null, and one that was may have any type."""
    if promised["status"] != current["status"]:
        yield f"the exit status was {promised['status']}, and is {current['status']}"
    for parent in sorted(promised.keys() - {"status"}):
        for key, old in promised[parent].items():
            path, new = f"{parent.rstrip('.')}.{key}", current.get(parent, {}).get(key)
            if new is None:
                yield f"{path} is gone"
            elif old != "null" and set(new.split(" | ")) - {"null", *old.split(" | ")}:
                yield f"{path} was {old}, and is {new}"


def case_breaks(case, result, record_property):
    """Return how a result breaks any release's promise, and offer it to the `record` command."""
    current = describe_output(*result)
    record_property(case, current)
    return [
        f"{case} (since {version}): {problem}"
        for version, cases in recorded("json-keys.json").items()
        if case in cases
        for problem in breaks(cases[case], current)
    ]
