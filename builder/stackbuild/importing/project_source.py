"""Reads a project with pyproject.toml or setup.py, which the stack then refers to."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from stackbuild.facts.rows import within
from stackbuild.findings import note
from stackbuild.importing.environment import Clue, Environment
from stackbuild.importing.framework import PYTHONS
from stackbuild.importing.requirements import RequirementsReader
from stackbuild.packages.python_target import ANY_PATCH
from stackbuild.project.declared import Declared
from stackbuild.project.dependencies import ProjectDependencies, metadata_in, reading_project
from stackbuild.project.locks import lock_of
from stackbuild.project.requirements_file import RequirementsFiles
from stackbuild.project.text import Texts
from stackbuild.project.tree import DirectoryTree
from stackbuild.stack.python_sections import Project

_USUAL_PYTHON = "3.11"


def add_python_of(environment: Environment, directory: Path) -> None:
    """Record the Python that a project's directory asks for, unless the source has said."""
    chosen = re.search(r"3\.\d+", DirectoryTree(directory).text(".python-version") or "")
    environment.python = environment.python or (chosen[0] if chosen else None)


def add_project(environment: Environment, directory: Path, texts: Texts) -> None:
    """Add the dependencies of the project in `directory`, as the stack's `project` will."""
    metadata, declared = metadata_in(directory), Declared()
    environment.project, environment.name = directory, environment.name or metadata.name or ""
    environment.is_installed = metadata.is_package
    add_python_of(environment, directory)
    with reading_project(directory / metadata.file):
        supported = [
            series for series in PYTHONS if within(f"{series}.{ANY_PATCH}", metadata.python)
        ]
    if supported and not environment.python_range:
        environment.python_range = f">={supported[0]},<={supported[-1]}"
    usual = _USUAL_PYTHON if _USUAL_PYTHON in supported else next(iter(supported), _USUAL_PYTHON)
    project = Project(path=str(directory))
    files = RequirementsFiles(declared, texts)
    ProjectDependencies(declared, files, directory, project, environment.python or usual).add("")
    environment.has_lock |= bool(lock_of(directory))
    environment.dated_files += [directory / metadata.file, *declared.files]

    # What the project itself says about indexes and addresses is read again with the stack.
    own = Environment(environment.source)
    reader = RequirementsReader(own, texts)
    for lines, constrains in ((declared.requirements, False), (declared.constraints, True)):
        for line in lines:
            reader.add(line.text, line.where, directory, constrains=constrains)
    environment.packages += (replace(one, is_referred=True) for one in own.packages)
    environment.constraints += (replace(one, is_referred=True) for one in own.constraints)
    environment.overrides += (line.text for line in declared.overrides)
    environment.excludes += (line.text for line in declared.excludes)
    environment.has_private_index |= bool(declared.indexes)
    environment.clues += own.clues
    if declared.cuda:
        environment.clues.append(Clue("cuda", declared.cuda, f"its index for CUDA {declared.cuda}"))
    if metadata.extras:
        message = f"the project's extras are not installed: {', '.join(metadata.extras)}"
        fix = "to install one, write `project: {path: ..., extras: [NAME]}`"
        where = os.path.normpath(directory / metadata.file)
        environment.findings.append(note("assumed", message, fix, where))
