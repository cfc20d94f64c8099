"""Reads a project's name, version and requirements from pyproject.toml, setup.cfg and setup.py."""

from __future__ import annotations

import configparser
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from packaging.version import InvalidVersion, Version

from stackbuild.fileio import parse_toml
from stackbuild.project import poetry
from stackbuild.project.requirement_lines import requirement_in
from stackbuild.project.setup_script import Computed, SetupScript
from stackbuild.project.tree import SourceTree
from stackbuild.stack.pip_entries import project_of
from stackbuild.stack.values import package_name

# Stands for the version of a package whose files give no hint of it.
UNKNOWN_VERSION = "0.0.0"
# What the readers raise for a file that has the wrong syntax or structure.
MALFORMED = (ValueError, TypeError, AttributeError, LookupError, RecursionError, configparser.Error)

_LEGACY_BACKEND = ("setuptools", "wheel")
_IMPORT = re.compile(r"^[ \t]*(?:import[ \t]+[\w., \t]+|from[ \t]+\w+)", re.MULTILINE)
_VERSION = re.compile(r"(?im)^_*version_*(?: *: *str)? *= *(?:\w+ *= *)?['\"](\d[^'\"]*)['\"]")
_VERSION_MODULES = ("version.py", "_version.py", "__version__.py", "__about__.py", "__init__.py")
_COMPILING_BACKENDS = {"cython", "meson-python", "pybind11", "scikit-build", "scikit-build-core"}
_VERSION_FROM_GIT = re.compile(r"setuptools.scm|hatch.vcs|dynamic.versioning|source = .scm")


@dataclass(frozen=True)
class ProjectMetadata:
    """What a project's files say. A list of requirements can contain `-r FILE`."""

    # The file that lists the requirements.
    file: str
    name: str | None
    # None if a build computes it. `likely_version` is then what the project's modules suggest.
    version: str | None
    likely_version: str | None
    takes_version_from_git: bool
    python: str
    # None if they are known only when setup.py runs. The same holds for an extra.
    requires: tuple[str, ...] | None
    extras: Mapping[str, list[str] | None]
    build_requires: tuple[str, ...]
    # The names in the import statements of its setup.py.
    setup_imports: frozenset[str]
    # The languages that its build configuration compiles.
    languages: tuple[Literal["c", "cuda"], ...]
    # Whether it is meant to be built, rather than only to list dependencies.
    is_package: bool
    pyproject: Mapping[str, Any]


def has_project(directory: Path) -> bool:
    """Return whether `directory` has one of the files that `read_metadata` reads."""
    names = ("pyproject.toml", "setup.py", "setup.cfg")
    return any(os.path.isfile(directory / name) for name in names)


def table_at(data: Mapping[str, Any], path: str) -> Any:
    """Return the value at a dotted path in a TOML document, or an empty table."""
    for key in path.split("."):
        data = data.get(key, {})
    return data


def read_metadata(tree: SourceTree) -> ProjectMetadata:
    """Read a project's metadata. Raises one of `MALFORMED`."""
    toml, source = tree.text("pyproject.toml") or "", tree.text("setup.py")
    pyproject, script = parse_toml(toml), SetupScript(source or "", tree)
    config = configparser.RawConfigParser(strict=False)
    config.read_string(tree.text("setup.cfg") or "")
    project, of_poetry = table_at(pyproject, "project"), table_at(pyproject, "tool.poetry")

    def value(key: str, in_setup: str, section: str) -> Any:
        own = project.get(key) or of_poetry.get(key) or script.text(in_setup)
        return own or config.get(section, in_setup, fallback=None)

    name, version = value("name", "name", "metadata"), value("version", "version", "metadata")
    python = value("requires-python", "python_requires", "options")
    file, requires, extras = _from_pyproject(pyproject) or _from_setup(script, config)
    build_requires = [*table_at(pyproject, "build-system").get("requires", _LEGACY_BACKEND)]
    build_requires += config.get("options", "setup_requires", fallback="").splitlines()
    with suppress(Computed):
        build_requires += script.requirements("setup_requires") or ()
    build_requires = [str(one) for one in map(requirement_in, build_requires) if one]
    is_from_git = bool(_VERSION_FROM_GIT.search(f"{toml} {build_requires}"))
    is_package = "build-system" in pyproject or source is not None or config.has_section("options")
    switches = (table_at(pyproject, "tool.uv").get("package"), of_poetry.get("package-mode"))
    return ProjectMetadata(
        file=file,
        name=package_name(name) if name and requirement_in(name) else None,
        version=_valid(version),
        likely_version=_valid(version) or _version_in_files(tree, pyproject, name or "", version),
        takes_version_from_git=is_from_git and _valid(version) in (None, UNKNOWN_VERSION),
        python=python or poetry.specifier_of(table_at(of_poetry, "dependencies").get("python", "")),
        requires=None if requires is None else tuple(requires),
        extras={package_name(extra): texts for extra, texts in extras.items()},
        build_requires=tuple(build_requires),
        setup_imports=frozenset(re.findall(r"\w+", " ".join(_IMPORT.findall(source or "")))),
        languages=_languages(f"{toml}\n{source}", build_requires),
        is_package=next((one for one in switches if one is not None), is_package),
        pyproject=pyproject,
    )


_Requirements = tuple[str, list[str] | None, dict[str, list[str] | None]]


def _from_pyproject(pyproject: Mapping[str, Any]) -> _Requirements | None:
    project, of_poetry = table_at(pyproject, "project"), table_at(pyproject, "tool.poetry")
    extras = dict(table_at(project, "optional-dependencies"))
    dynamic = table_at(pyproject, "tool.setuptools.dynamic")
    hook = table_at(pyproject, "tool.hatch.metadata.hooks.requirements_txt")
    for extra, table in table_at(dynamic, "optional-dependencies").items():
        extras[extra] = _included(table["file"])
    if "dependencies" in project:
        return "pyproject.toml", _listed(project["dependencies"]), extras
    if files := table_at(dynamic, "dependencies").get("file") or hook.get("files"):
        return "pyproject.toml", _included(files), extras
    if table := table_at(of_poetry, "dependencies"):
        optional = list(poetry.requirements_of(table, optional=True))
        for extra, names in table_at(of_poetry, "extras").items():
            extras[extra] = [one for one in optional if project_of(one) in map(package_name, names)]
        return "pyproject.toml", list(poetry.requirements_of(table)), extras
    is_static = project and "dependencies" not in project.get("dynamic", ())
    return ("pyproject.toml", [], extras) if is_static else None


def _from_setup(script: SetupScript, config: configparser.RawConfigParser) -> _Requirements:
    def lines(text: str) -> list[str]:
        if text.startswith("file:"):
            return _included(text.removeprefix("file:").replace(",", " ").split())
        return text.splitlines()

    section = "options.extras_require"
    listed = config.items(section) if config.has_section(section) else []
    extras = {extra: lines(text) for extra, text in listed} | script.extras()
    try:
        requires = script.requirements("install_requires")
    except Computed:
        return "setup.py", None, extras
    if requires is None and config.has_option("options", "install_requires"):
        return "setup.cfg", lines(config.get("options", "install_requires")), extras
    return "setup.py", requires or [], extras


def _listed(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(one, str) for one in value):
        raise ValueError("its dependencies are not a list of strings")
    return value


def _included(files: str | list[str]) -> list[str]:
    return [f"-r {name}" for name in ([files] if isinstance(files, str) else files)]


def _languages(text: str, build_requires: list[str]) -> tuple[Literal["c", "cuda"], ...]:
    if re.search(r"CUDAExtension|\.cu\b", text):
        return ("c", "cuda")
    has_extensions = re.search(r"ext.modules|cffi_modules", text)
    return (
        ("c",) if has_extensions or _COMPILING_BACKENDS & {*map(project_of, build_requires)} else ()
    )


def _version_in_files(
    tree: SourceTree, pyproject: Mapping[str, Any], name: str, in_config: str | None
) -> str | None:
    for path in _version_files(tree, pyproject, name.lower().replace("-", "_"), in_config or ""):
        text = tree.text(path) or ""
        match = _VERSION.search(text)
        if version := _valid(match[1] if match else text.strip()[:100]):
            return version
    return None


def _version_files(
    tree: SourceTree, pyproject: Mapping[str, Any], module: str, in_config: str
) -> Iterator[str]:
    """Yield the files that may hold the version, the likeliest first."""
    for table in ("tool.hatch.version", "tool.pdm.version"):
        yield from filter(None, [table_at(pyproject, table).get("path")])
    files = table_at(pyproject, "tool.setuptools.dynamic.version").get("file", [])
    yield from [files] if isinstance(files, str) else files
    yield from re.findall(r"file: *(\S+)", in_config)
    yield from ("VERSION", "version.txt")
    packages = (
        path.rpartition("/")[0] for top in ("", "src/") for path in tree.glob(f"{top}*/__init__.py")
    )
    for package in sorted(packages, key=lambda path: path.rpartition("/")[2].lower() != module)[:5]:
        yield from (f"{package}/{name}" for name in (*_VERSION_MODULES, "VERSION"))


def _valid(version: object) -> str | None:
    try:
        return str(Version(str(version)))
    except InvalidVersion:
        return None
