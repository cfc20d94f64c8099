"""Tells the `imports` smoke check what the stack names."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from stackbuild.check.context import StackContext
from stackbuild.check.needs import applying, distribution_of, versions_in
from stackbuild.copies.model import Copy
from stackbuild.lockfile.model import PlatformLock
from stackbuild.stack.pip_entries import is_requirement, project_of


def import_orders(
    context: StackContext, lock: PlatformLock, copies: Sequence[Copy]
) -> dict[str, object]:
    """Return the key `imports` of build.json."""
    stack = context.stack
    probes = list(
        applying(context.facts.import_probes, stack, versions_in(context, lock.wheel_versions))
    )
    names = [project_of(text) for text in stack.packages.pip if is_requirement(text)]
    # A path or a repository need not be named like the package that it holds.
    names += [
        file.name for file in (*lock.wheels, *lock.archives) if file.source in ("local", "git")
    ]
    names += [lock.project.name] if lock.project else []
    names += map(project_of, stack.packages.conda)
    packages = {
        name: [text for probe in probes if probe.package == name for text in probe.statements]
        for name in sorted(set(names) - {distribution_of(context)})
    }
    return {
        "packages": packages,
        "files": _python_files(copies),
        "commands": [*filter(None, [" ".join((*stack.entrypoint, *stack.command))]), *stack.tests],
        "statements": stack.imports.statements,
        "skip": stack.imports.skip,
    }


def _python_files(copies: Sequence[Copy]) -> dict[str, list[str]]:
    """Map each directory of the image that gets Python files to their paths below it."""
    files: dict[str, list[str]] = {}
    for copy in copies:
        if copy.is_directory:
            places = [(copy.target, item.relative) for item in copy.items]
        elif copy.target.endswith(".py"):
            places = [posixpath.split(copy.target)]
        else:
            # The target may be a directory of the base, such as /tmp.
            places = [(copy.target, copy.name)]
        for directory, name in places:
            if name.endswith(".py"):
                files.setdefault(directory, []).append(name)
    return files
