"""Collects the dependencies of a stack's `project`, with their sources and locked versions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from stackbuild.findings import BadInput, error, note, warning
from stackbuild.packages.python_target import ANY_PATCH
from stackbuild.project import poetry
from stackbuild.project.declared import Declared, Line
from stackbuild.project.locks import Pin, git_address, lock_of, read_pins
from stackbuild.project.markers import may_hold
from stackbuild.project.metadata import MALFORMED, ProjectMetadata, read_metadata, table_at
from stackbuild.project.requirement_lines import requirement_in
from stackbuild.project.requirements_file import RequirementsFiles
from stackbuild.project.tree import DirectoryTree
from stackbuild.stack.git_url import is_git_url, parse_git_url
from stackbuild.stack.pip_entries import included_file, project_of
from stackbuild.stack.python_sections import Project
from stackbuild.stack.values import package_name


@contextmanager
def reading_project(place: Path) -> Iterator[None]:
    """Turn the errors of a malformed project file into `BadInput`."""
    try:
        yield
    except BadInput:
        raise
    except Exception as cause:
        # `packaging` reports the faults of dependency groups as a group of exceptions.
        first = getattr(cause, "exceptions", [cause])[0]
        if not isinstance(first, MALFORMED):
            raise
        message = f"the project cannot be read: {str(first)[:300]}"
        fix = "correct its files, so that pip or uv accepts them"
        raise BadInput(error("bad-project", message, fix, os.path.normpath(place))) from cause


def metadata_in(directory: Path) -> ProjectMetadata:
    """Read the metadata of the project in `directory`. Raises `BadInput`."""
    with reading_project(directory / "pyproject.toml"):
        return read_metadata(DirectoryTree(directory))


def name_of_project(directory: Path) -> str:
    """Return the project's name, or a placeholder if only running its setup.py would tell."""
    return metadata_in(directory).name or "project"


class ProjectDependencies:
    """Adds one project's dependencies to `declared`, for the Python series `python`."""

    def __init__(
        self,
        declared: Declared,
        files: RequirementsFiles,
        directory: Path,
        project: Project,
        python: str,
    ) -> None:
        self.metadata = metadata_in(directory)
        self._declared = declared
        self._files = files
        self._directory = directory
        self._project = project
        self._python = python
        self._path = Path(os.path.normpath(directory / self.metadata.file))
        self._lines = (DirectoryTree(directory).text(self.metadata.file) or "").splitlines()
        self._uv = table_at(self.metadata.pyproject, "tool.uv")
        self._poetry = table_at(self.metadata.pyproject, "tool.poetry")

    def add(self, where: str) -> None:
        """Add the dependencies. `where` is the place of the stack's `project` key."""
        declared, first = self._declared, len(self._declared.requirements)
        with reading_project(self._path):
            sources = self._sources()
            for text in self._requirements(where):
                if included := included_file(text):
                    self._files.read(self._directory / included[1], str(self._path))
                elif text := text.partition(" #")[0].strip():
                    declared.requirements.append(self._with_source(text, sources))
            self._add_indexes(sources)
            for key, lines in {
                "constraint-dependencies": declared.constraints,
                "override-dependencies": declared.overrides,
                "exclude-dependencies": declared.excludes,
            }.items():
                lines += (Line(str(text), self._where(str(text))) for text in self._uv.get(key, ()))
            self._exclude_idle_overrides()
        if lock := lock_of(self._directory):
            declared.files.append(lock)
            with reading_project(lock):
                pins = read_pins(lock, self._directory, self._project)
                self._apply(pins, os.path.normpath(lock), first)
        elif "exclude-newer" in self._uv:
            message, fix = "tool.uv.exclude-newer is not followed", "set `as_of` to that day"
            declared.findings.append(
                note("not-followed", message, fix, self._where("exclude-newer"))
            )

    def _exclude_idle_overrides(self) -> None:
        """Follow uv, where an override whose markers never hold leaves its package out."""
        overrides = {line: Requirement(line.text) for line in self._declared.overrides}
        active = {
            project_of(one.name) for one in overrides.values() if may_hold(one.marker, self._python)
        }
        for line, requirement in overrides.items():
            if (name := project_of(requirement.name)) not in active:
                self._declared.excludes.append(Line(name, line.where))

    def _requirements(self, where: str) -> Iterator[str]:
        metadata, extras = self.metadata, list(self._project.extras)
        texts = [*self._known(metadata.requires, "dependencies")]
        for group in self._project.groups:
            texts += self._group(group, where)
        added: set[str] = set()
        while texts or extras:
            for text in texts:
                # An extra such as `all` lists the project's other extras.
                own = requirement_in(text) if project_of(text) == metadata.name else None
                if own:
                    extras += sorted(map(package_name, own.extras))
                elif not text.lstrip().startswith("#"):
                    yield text
            texts = []
            if extras and (extra := extras.pop(0)) not in added:
                if extra not in metadata.extras:
                    raise _unknown("extra", extra, metadata.extras, where)
                added.add(extra)
                texts = [*self._known(metadata.extras[extra], f"extra {extra}")]

    def _known(self, texts: tuple[str, ...] | list[str] | None, what: str) -> list[str]:
        if texts is None:
            message = f"the project's {what} can be known only by running this file"
            fix = "list them in a requirements file or in packages.pip, "
            fix += "and set `dependencies: false` under `project`"
            raise BadInput(error("bad-project", message, fix, str(self._path)))
        return list(texts)

    def _group(self, name: str, where: str) -> list[str]:
        standard = table_at(self.metadata.pyproject, "dependency-groups")
        groups = {package_name(key): resolve_dependency_groups(standard, key) for key in standard}
        tables = {key: one.get("dependencies", {}) for key, one in self._groups_of_poetry().items()}
        groups |= {package_name(k): tuple(poetry.requirements_of(t)) for k, t in tables.items()}
        if legacy := self._uv.get("dev-dependencies"):
            groups["dev"] = (*groups.get("dev", ()), *legacy)
        if name not in groups:
            raise _unknown("group", name, groups, where)
        return list(groups[name])

    def _groups_of_poetry(self) -> dict[str, Any]:
        legacy = self._poetry.get("dev-dependencies")
        return {
            **({"dev": {"dependencies": legacy}} if legacy else {}),
            **self._poetry.get("group", {}),
        }

    def _sources(self) -> dict[str, Mapping[str, Any]]:
        """Return the entry of tool.uv.sources, or of Poetry, that applies to each package."""
        tables = [
            one.get("dependencies", {})
            for one in (self._poetry, *self._groups_of_poetry().values())
        ]
        chosen = {"extra": self._project.extras, "group": self._project.groups}
        sources: dict[str, Mapping[str, Any]] = {}
        for table in (self._uv.get("sources", {}), *tables):
            for name, value in table.items():
                for choice in poetry.choices_of(value):
                    is_chosen = all(
                        package_name(choice[k]) in chosen[k] for k in chosen if k in choice
                    )
                    if is_chosen and may_hold(choice.get("marker"), self._python):
                        sources.setdefault(package_name(name), choice)
        return sources

    def _with_source(self, text: str, sources: Mapping[str, Mapping[str, Any]]) -> Line:
        where, source = self._where(text), sources.get(project_of(text), {})
        requirement, address = requirement_in(text), source.get("url")
        if "git" in source:
            ref = source.get("rev") or source.get("tag") or source.get("branch")
            address = git_address(source["git"], ref, source.get("subdirectory"))
        elif "path" in source:
            address = os.path.abspath(self._directory / source["path"])
        elif source.get("workspace"):
            address = self._member(project_of(text))
        if not requirement:
            return Line(text, where)
        return self._at(requirement, address, where) if address else Line(str(requirement), where)

    def _at(self, requirement: Requirement, address: str, where: str) -> Line:
        """Return the line for a requirement that comes from a URL or a path."""
        if "://" not in address:
            # A path has no place for extras, so the package is also required by its name.
            self._declared.requirements.append(Line(address, where))
            return Line(str(requirement), where)
        requirement.specifier, requirement.url = SpecifierSet(), address
        return Line(str(requirement), where)

    def _member(self, name: str) -> str | None:
        root = (lock_of(self._directory) or self._path).parent
        patterns = table_at(metadata_in(root).pyproject, "tool.uv.workspace").get("members", ())
        members = [root, *(path for pattern in patterns for path in sorted(root.glob(pattern)))]
        found = (path for path in members if path.is_dir() and metadata_in(path).name == name)
        return next(map(os.path.abspath, found), None)

    def _add_indexes(self, sources: Mapping[str, Mapping[str, Any]]) -> None:
        listed = [*self._uv.get("index", ()), *self._poetry.get("source", ())]
        for key in ("index-url", "extra-index-url"):
            urls = self._uv.get(key, [])
            listed += ({"url": url} for url in ([urls] if isinstance(urls, str) else urls))
        for index in listed:
            name = index.get("name")
            tied = [
                p
                for p, one in sources.items()
                if name and name in (one.get("index"), one.get("source"))
            ]
            is_explicit = bool(index.get("explicit")) or index.get("priority") == "explicit"
            if "url" in index:
                self._declared.add_index(
                    name, index["url"], self._where(index["url"]), tied, explicit=is_explicit
                )

    def _apply(self, pins: list[Pin], where: str, first: int) -> None:
        """Add a lock's versions as constraints, and its commits and paths as requirements."""
        declared, project = self._declared, self._project
        pins = [
            pin
            for pin in pins
            if may_hold(pin.marker, self._python, project.extras, project.groups)
            if f"{self._python}.{ANY_PATCH}" in SpecifierSet(pin.python)
            and pin.name != self.metadata.name
        ]
        for pin in pins:
            own = {
                index: requirement
                for index, line in enumerate(declared.requirements[first:], first)
                if project_of(line.text) == pin.name and (requirement := requirement_in(line.text))
                if may_hold(requirement.marker, self._python)
            }
            others = [one for one in pins if one.name == pin.name and one is not pin]
            if own and not any(_meets(pin, requirement) for requirement in own.values()):
                if not others:
                    message = (
                        f"its {pin.name} is not what the project asks for now, so it is not kept"
                    )
                    fix = "update this lock with the tool that wrote it"
                    declared.findings.append(warning("not-followed", message, fix, where))
            elif pin.address:
                for index, requirement in own.items():
                    line = declared.requirements[index]
                    declared.requirements[index] = self._at(requirement, pin.address, line.where)
                if pin.is_needed and not own:
                    declared.requirements.append(
                        self._at(Requirement(pin.name), pin.address, where)
                    )
            elif pin.version and not any(requirement.url for requirement in own.values()):
                is_conditional = others and pin.marker and "extra" not in pin.marker
                marker = f" ; {pin.marker}" if is_conditional else ""
                # Old Poetry locks have no markers, and list the newest of the alternatives last.
                if marker or not others or pin is [one for one in pins if one.name == pin.name][-1]:
                    declared.constraints.append(Line(f"{pin.name}=={pin.version}{marker}", where))

    def _where(self, text: str) -> str:
        """Return the line of the project's file that has `text`, or else the package's name."""
        lines = list(enumerate(self._lines, 1))
        exact = (n for n, line in lines if f'"{text}"' in line or f"'{text}'" in line)
        named = (n for n, line in lines if project_of(line.strip(" \t'\"")) == project_of(text))
        return f"{self._path}:{next(exact, None) or next(named, 1)}"


def _meets(pin: Pin, requirement: Requirement) -> bool:
    """Return whether a lock's entry still is what the project asks for."""
    if requirement.url and is_git_url(requirement.url):
        if not pin.address or not is_git_url(pin.address):
            return False
        asked, locked = parse_git_url(requirement.url), parse_git_url(pin.address)
        is_same_ref = pin.ref in (None, asked.ref) or asked.ref == locked.ref
        return is_same_ref and asked.url.removesuffix(".git") == locked.url.removesuffix(".git")
    return not pin.version or requirement.specifier.contains(pin.version, prereleases=True)


def _unknown(kind: str, name: str, known: Mapping[str, object], where: str) -> BadInput:
    fix = f"use one of: {', '.join(known)}" if known else "remove it, since the project has none"
    return BadInput(error("bad-project", f"the project has no {kind} {name}", fix, where))
