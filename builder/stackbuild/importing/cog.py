"""Reads cog.yaml, which describes the image of a model on Replicate."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from stackbuild.findings import BadInput, error
from stackbuild.importing.conda import add_conda_specs
from stackbuild.importing.environment import Clue, Environment
from stackbuild.importing.requirements import RequirementsReader
from stackbuild.importing.shell import ShellReader
from stackbuild.project.text import Texts
from stackbuild.stack.values import listed
from stackbuild.stack.yaml_reader import parse_document


def is_cog_file(text: str) -> bool:
    return bool(re.search(r"(?m)^build:", text) and re.search(r"\b(python_\w+|gpu) *:", text))


def read_cog_file(text: str, name: str, directory: Path, texts: Texts) -> Environment:
    """Read a cog.yaml. Its paths are relative to `directory`."""
    document = parse_document(text.encode(), name)
    build = document.data.get("build") if isinstance(document.data, dict) else None
    if not isinstance(build, dict):
        raise BadInput(error("bad-source", "its `build` is not a mapping", "correct it", name))

    def items(key: str) -> Iterator[tuple[str, str]]:
        values = listed(build.get(key, []))
        for index, value in enumerate(values if isinstance(values, list) else ()):
            text = value.get("command", "") if isinstance(value, dict) else value or ""
            yield str(text), document.where("build", key, index)

    environment = Environment(name)
    if python := re.match(r"3\.\d+", str(build.get("python_version", ""))):
        environment.python = python[0]
    cuda = re.match(r"\d+\.\d", str(build.get("cuda", "")))
    if str(build.get("gpu", "")).lower() in ("true", "yes"):
        environment.clues.append(Clue("cuda", cuda[0] if cuda else None, "`gpu: true`"))
    pip, shell = RequirementsReader(environment, texts), ShellReader(environment, texts, directory)
    for path, where in items("python_requirements"):
        pip.add(f"-r {path}", where, directory)
    for requirement, where in items("python_packages"):
        pip.add(requirement, where, directory)
    for package, where in items("system_packages"):
        shell.add_apt([package], where)
    for command, where in (*items("pre_install"), *items("run")):
        shell.read(command, where)
    add_conda_specs(environment, shell.conda_specs)
    return environment
