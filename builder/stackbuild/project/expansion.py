"""Replaces a stack's references to requirements files and to a project by what those declare.

The result is a stack that needs none of these files. The rules check it, the lock is tied to it,
and the image records it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.findings import BadInput, Finding, error, note, warning
from stackbuild.project.checkout import tagged_version
from stackbuild.project.declared import Declared, Line, is_cpu_index
from stackbuild.project.dependencies import ProjectDependencies
from stackbuild.project.markers import may_hold
from stackbuild.project.metadata import UNKNOWN_VERSION, ProjectMetadata, has_project
from stackbuild.project.requirements_file import RequirementsFiles
from stackbuild.project.text import Texts
from stackbuild.stack.file import StackFile
from stackbuild.stack.pip_entries import (
    included_file,
    is_requirement,
    normalised_entry,
    project_of,
    version_bound,
)
from stackbuild.stack.python_sections import CPU_SUFFIX, Index, Project
from stackbuild.stack.validation import Invalid
from stackbuild.stack.values import package_name
from stackbuild.stack.yaml_reader import KeyPath
from stackbuild.versions import tagged_cuda


def expand(file: StackFile) -> tuple[StackFile, frozenset[int]]:
    """Read the files that a stack refers to. Raises `BadInput` if one of them is not valid.

    Returns the expanded file, and the indexes in `packages.pip` of the entries from other files.
    """
    stack = file.stack
    declared, own = Declared(), []
    reader = RequirementsFiles(declared, Texts())
    for index, text in enumerate(stack.packages.pip):
        where = file.where("packages", "pip", index)
        if included := included_file(text):
            reader.read(file.directory / included[1], where, constrains=included[0] == "-c")
        else:
            own.append(Line(text, where))
    project = _add_project(file, declared, reader)

    def lines(key: str, more: list[Line], normalise: Callable[[str], str]) -> list[Line]:
        written = (Line(text, file.where(key, n)) for n, text in enumerate(getattr(stack, key)))
        return [*written, *_usable(more, file, declared, normalise)]

    # The stack's own override of a package takes precedence over the project's.
    overridden = set(map(project_of, stack.overrides))
    declared.overrides = [
        one for one in declared.overrides if project_of(one.text) not in overridden
    ]
    keys = {
        "constraints": lines("constraints", declared.constraints, version_bound),
        "overrides": lines("overrides", declared.overrides, version_bound),
        "excludes": lines("excludes", declared.excludes, package_name),
    }
    included_lines = _usable(declared.requirements, file, declared, normalised_entry)
    pip = [*own, *_following_the_stack(included_lines, own, keys["overrides"], keys["excludes"])]
    indexes = _indexes(file, declared)
    update: dict[str, Any] = {
        key: tuple(line.text for line in found) for key, found in keys.items()
    }
    update["packages"] = stack.packages.model_copy(update={"pip": tuple(one.text for one in pip)})
    update |= {"project": project, "indexes": indexes}
    if stack.cuda and not stack.cuda.version and declared.cuda:
        update["cuda"] = stack.cuda.model_copy(update={"version": declared.cuda})
    places = _places({("packages", "pip"): pip, **{(key,): found for key, found in keys.items()}})
    places |= {("indexes", name): where for name, where in declared.index_places.items()}
    expanded = replace(
        file,
        stack=stack.model_copy(update=update),
        document=replace(file.document, places={**file.document.places, **places}),
        included=tuple(declared.files),
        findings=tuple(declared.findings),
        pins_cpu_build=declared.pins_cpu_build,
    )
    return expanded, frozenset(range(len(own), len(pip)))


def _indexes(file: StackFile, declared: Declared) -> dict[str, Index]:
    """Return the stack's indexes and then those of the files, with one entry for each name."""
    indexes = dict(file.stack.indexes)
    for name, index in declared.indexes.items():
        if own := indexes.get(name):
            packages = tuple(dict.fromkeys((*own.packages, *index.packages)))
            update = {
                "url": own.url or index.url,
                "packages": packages,
                "explicit": own.explicit or index.explicit,
            }
            indexes[name] = index.model_copy(update=update)
        elif not (file.stack.cuda and is_cpu_index(index.url or "")):
            indexes[name] = index
    return indexes


def _add_project(file: StackFile, declared: Declared, reader: RequirementsFiles) -> Project | None:
    """Add the project's dependencies. Return what is left of its key, if the image installs it."""
    project, where = file.stack.project, file.where("project")
    if not project and declared.own_project:
        directory, extras = declared.own_project
        project = Project(path=os.path.relpath(directory, file.directory.resolve()), extras=extras)
    if not project:
        return None
    directory = file.directory / project.path
    if os.path.isfile(directory) and not project.dependencies:
        # In a bundle, the project is an archive.
        return project
    if not has_project(directory):
        message = (
            f"{os.path.normpath(directory)} is not a directory with pyproject.toml or setup.py"
        )
        fix = "give the directory, relative to the stack file; "
        fix += "for extras, write `project: {path: DIRECTORY, extras: [NAME]}`"
        raise BadInput(error("missing-file", message, fix, where))
    python = file.stack.python_series
    dependencies = ProjectDependencies(declared, reader, directory, project, python)
    metadata = dependencies.metadata
    declared.files.append(directory / metadata.file)
    if project.dependencies:
        dependencies.add(where)
    declared.findings += _python_mismatch(file, metadata)
    if not (metadata.is_package if project.install is None else project.install):
        if project.install is None and not file.stack.files:
            message = "the project has no build system, so only its dependencies are installed"
            fix = "copy its code with `files`, or set `install: true` under `project`"
            declared.findings.append(note("project-not-installed", message, fix, where))
        return None
    version = project.version
    if metadata.takes_version_from_git and not (version := version or tagged_version(directory)):
        version = UNKNOWN_VERSION
        message = f"the project takes its version from a git tag, but has none, so it is {version}"
        fix = "fetch the tags, or set `version` under `project`"
        declared.findings.append(warning("assumed", message, fix, where))
    return Project(path=project.path, dependencies=False, install=True, version=version)


def _python_mismatch(file: StackFile, metadata: ProjectMetadata) -> Iterator[Finding]:
    python = file.stack.python
    asked = f"=={python}" if python.count(".") > 1 else f"=={python}.*"
    try:
        is_excluded = (SpecifierSet(metadata.python) & asked).is_unsatisfiable()
    except ValueError:
        return
    if is_excluded:
        message = f"the project requires Python {metadata.python}, but the stack has {python}"
        yield error("python-mismatch", message, "set python to fit it", file.where("python"))


def _usable(
    lines: Iterable[Line], file: StackFile, declared: Declared, normalise: Callable[[str], str]
) -> list[Line]:
    """Return the lines that can apply to the image, in the form that a stack file would have."""
    usable: dict[str, Line] = {}
    for line in lines:
        text = line.text
        if os.path.isabs(text):
            text = os.path.join(".", os.path.relpath(text, file.directory.resolve()))
        elif (public := re.sub(r"(git\+https?://)[^/@\s]+@", r"\1", text)) != text:
            message = "the credentials in this address are not used, since the lock records it"
            fix = "give them to git through a credential helper or ~/.netrc"
            declared.findings.append(warning("not-followed", message, fix, line.where))
            text = public
        try:
            text = normalise(text)
        except Invalid as cause:
            raise BadInput(error("invalid-value", str(cause), cause.fix, line.where)) from cause
        if is_requirement(text):
            requirement = Requirement(text)
            if not may_hold(requirement.marker, file.stack.python_series):
                continue
            text = _without_vendor_build(requirement, file, declared)
        usable.setdefault(text, Line(text, line.where))
    return list(usable.values())


def _without_vendor_build(requirement: Requirement, file: StackFile, declared: Declared) -> str:
    """Remove +cu121 or +cpu from a pin, and record it, since locking selects the build."""
    versions = str(requirement.specifier)
    if requirement.name.lower() in ("torch", "torchaudio", "torchvision", "xformers", "jaxlib"):
        declared.cuda = declared.cuda or tagged_cuda(versions)
        declared.pins_cpu_build |= CPU_SUFFIX in versions
        has_cpu_index = any(is_cpu_index(index.url or "") for index in declared.indexes.values())
        if file.stack.cuda or CPU_SUFFIX not in versions or not has_cpu_index:
            requirement.specifier = SpecifierSet(re.sub(r"\+c[up][\w.]*", "", versions))
    return str(requirement)


def _following_the_stack(
    lines: Iterable[Line], own: Sequence[Line], overrides: Sequence[Line], excludes: Sequence[Line]
) -> Iterator[Line]:
    """Yield the included requirements, without what the stack excludes or replaces."""
    excluded = {line.text for line in excludes}
    overridden = {project_of(line.text) for line in overrides}
    # The stack can name a wheel or a fork for a package that a file takes from somewhere else.
    moved = {project_of(one.text) for one in own if not is_requirement(one.text) or "@" in one.text}
    for line in lines:
        name = project_of(line.text)
        if name in (overridden | moved) - excluded and is_requirement(line.text):
            requirement = Requirement(line.text)
            requirement.url = None
            if name in overridden:
                requirement.specifier = SpecifierSet()
            yield Line(str(requirement), line.where)
        elif name not in excluded | overridden | moved:
            yield line


def _places(lists: Mapping[KeyPath, Sequence[Line]]) -> dict[KeyPath, str]:
    return {
        (*path, index): line.where
        for path, lines in lists.items()
        for index, line in enumerate(lines)
    }
