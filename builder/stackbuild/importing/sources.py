"""Detects the kind of source that `import` was given, and calls its reader."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from stackbuild.facts.tables import Facts
from stackbuild.findings import BadInput, error
from stackbuild.importing.conda import is_conda_file, read_conda_file
from stackbuild.importing.environment import Environment
from stackbuild.importing.image import read_image
from stackbuild.importing.prefix import active_python, is_interpreter, read_prefix
from stackbuild.importing.requirements import RequirementsReader
from stackbuild.importing.text import Texts
from stackbuild.lookup.image_ref import RegistryRef, StackRef, parse_image_ref
from stackbuild.progress import Progress
from stackbuild.settings import Settings
from stackbuild.workspace import open_workspace

_OTHER_FORMATS = re.compile(
    r"(?m)^(?:\[(?:project|tool\.|build-system|packages|options|\[package)|FROM \S|framework:"
    r"|extends:|@EXPLICIT|# packages in environment at|# \$ conda create)"
)


def read_source(
    source: str | Path | None,
    env: Mapping[str, str],
    facts: Facts,
    platform: str | None,
    settings: Settings | None,
    progress: Progress | None,
) -> Environment:
    """Read an environment, a file or an image.

    None means the active environment, and "-" means standard input.
    """
    if source is None:
        return read_prefix(active_python(env), env, facts)
    path, texts = Path(source), Texts()
    if source == "-":
        name = "standard input"
        return read_text(texts.of_stream(sys.stdin.buffer, name), name, Path(), texts)
    ref = parse_image_ref(source)
    # A missing requirements file, such as C:\reqs.txt, must not be looked up in a registry.
    is_missing_list = isinstance(ref, RegistryRef) and path.suffix == ".txt"
    if not isinstance(ref, StackRef) and not is_missing_list:
        with open_workspace(settings, progress) as workspace:
            return read_image(workspace, ref, platform, facts)
    if os.path.isdir(path) or (os.path.lexists(path) and is_interpreter(path)):
        return read_prefix(path, env, facts)
    return read_text(texts.of_file(path), str(path), path.parent, texts)


def read_text(text: str, name: str, directory: Path, texts: Texts) -> Environment:
    """Read a requirements file, pip's output or an environment.yml, depending on the content."""
    if is_conda_file(text):
        return read_conda_file(text, name, directory, texts)
    if _OTHER_FORMATS.search(text):
        message = "it is not a requirements file, pip's output or an environment.yml"
        fix = "pass the environment itself, or the output of `pip freeze` or `conda env export`"
        raise BadInput(error("bad-source", message, fix, name))
    environment = Environment(name)
    RequirementsReader(environment, texts).read(text, name, directory)
    return environment
