"""Makes a drafted stack refer to a project's own files, in place of copying their entries."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from stackbuild.facts.tables import Facts
from stackbuild.findings import Finding, note
from stackbuild.importing import names
from stackbuild.importing.adjusting import Data
from stackbuild.importing.environment import Environment, Package
from stackbuild.importing.repository import not_code
from stackbuild.project.ignore_files import GITIGNORE
from stackbuild.project.tree import DirectoryTree
from stackbuild.stack.pip_entries import is_requirement, project_of

WORKSPACE = "/workspace"

_MAIN_SCRIPTS = ("train.py", "main.py", "tools/train.py")
_ARGPARSE = re.compile(r"\.parse_(known_)?args\(")


def relative_path(path: Path, directory: Path) -> str:
    return os.path.relpath(path.resolve(), directory.resolve())


def with_references(
    data: Data,
    environment: Environment,
    packages: Mapping[str, Package],
    dropped: set[str],
    facts: Facts,
    directory: Path,
) -> Data:
    """Return `data` with references in place of the entries that come from the referred files.

    Where the draft differs from those files, the stack gets `overrides` and `excludes`. `dropped`
    names the packages that were removed to make the stack pass `check`.
    """
    referred = {key: package for key, package in packages.items() if package.is_referred}
    data, pip = dict(data), data.get("packages", {}).get("pip", [])
    entries = {project_of(text): text for text in pip if is_requirement(text)}
    overrides: list[str] = []
    excludes = sorted(dropped - referred.keys())
    for name, package in referred.items():
        if facts.framework_of(name) == data.get("framework", {}).get("name", ""):
            version = data["framework"]["version"]
            if package.version and Version(package.version).public == Version(version).public:
                # The project's file stays the one place that has the version.
                data["framework"] = {"name": data["framework"]["name"]}
            elif not Requirement(str(package)).specifier.contains(version):
                overrides.append(f"{name}=={version}")
        elif name in entries and not package.archive:
            versions = Requirement(entries[name]).specifier
            if versions != Requirement(str(package).partition("+")[0]).specifier:
                overrides.append(f"{name}{versions}")
        elif name in dropped or names.cannot_be_installed(name):
            excludes.append(name)
    paths = {package.archive for package in referred.values()}
    own = [
        text
        for text in pip
        if not (is_requirement(text) and project_of(text) in referred) and text not in paths
        if os.path.abspath(directory.resolve() / text) not in paths
    ]
    files = [f"-r {relative_path(path, directory)}" for path in environment.requirement_files]
    data["packages"] = {**data.get("packages", {}), "pip": [*files, *own]}
    if environment.project and not environment.requirement_files:
        data["project"] = relative_path(environment.project, directory)
    data |= {"overrides": overrides, "excludes": excludes}
    return {key: value for key, value in data.items() if value or key in ("cuda", "ascend")}


def code_keys(environment: Environment, directory: Path) -> tuple[Data, list[Finding]]:
    """Return the keys that copy a repository's code, unless the image installs it as a package."""
    root = environment.repository
    if root is None or environment.is_installed:
        return {}, []
    copy: Data = {"from": relative_path(root, directory), "to": WORKSPACE}
    if patterns := not_code(root):
        copy["exclude"] = patterns
    if (root / GITIGNORE).is_file():
        copy["ignore"] = relative_path(root / GITIGNORE, directory)
    has_src = any(root.glob("src/*/__init__.py"))
    search_path = f"{WORKSPACE}:{WORKSPACE}/src" if has_src else WORKSPACE
    keys: Data = {
        "files": [copy],
        "workdir": WORKSPACE,
        "env": {**environment.env, "PYTHONPATH": search_path},
    }
    if script := _main_script(root):
        # The `imports` check runs none of the project's code, so this shows more.
        keys["tests"] = [f"python {script} --help"]
    message = f"the repository is copied to {WORKSPACE}, without hidden files and what git ignores"
    fix = "add any data or secrets in it to `exclude`, or remove `files` and mount the code"
    return keys, [note("assumed", message, fix, environment.source)]


def _main_script(root: Path) -> str | None:
    """Return the repository's main script, if argparse gives it a --help option."""
    tree = DirectoryTree(root)
    return next((name for name in _MAIN_SCRIPTS if _ARGPARSE.search(tree.text(name) or "")), None)
