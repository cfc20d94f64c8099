"""Faults of the Python installation itself: no interpreter, and packages made for another."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from stackbuild.audit.python_env import Member, interpreter_names, path_directories
from stackbuild.audit.subject import Subject
from stackbuild.audit.wording import some_of
from stackbuild.findings import Finding, error, warning


def python_findings(subject: Subject, importable: list[Member]) -> Iterator[Finding]:
    python = subject.python
    if python.interpreter is None:
        yield _no_interpreter(subject)
    working = {module.package for module in importable}
    stranded: dict[str, list[str]] = {}
    for module in python.modules_of_other_pythons():
        # A module beside its source only makes it faster, and a vendored tool has a fallback too.
        source = f"{module.path.partition('.cpython-')[0]}.py"
        if not (module.package in working or subject.files.at(source) or "_vendor" in module.path):
            stranded.setdefault(module.package, []).append(module.relative)
    for package, modules in stranded.items():
        message = f"{package} was built for another Python than {python.series}"
        fix = "install it again with this Python"
        yield error("wrong-python", message, fix, detail=some_of(modules))
    for site in python.abandoned_sites():
        message = f"Python {python.series} does not see the packages in {site}"
        yield warning("wrong-python", message, "make the venv again, and install them into it")


def _no_interpreter(subject: Subject) -> Finding:
    files = subject.files
    for directory in [f"{subject.prefix}/bin"] if subject.prefix else path_directories(subject.env):
        for name in interpreter_names(files, directory):
            node = files.node(posixpath.join(files.real(directory) or directory, name))
            if node and node.kind == "link" and not files.at(f"{directory}/{name}"):
                message = f"{directory}/{name} is a link to {node.target}, which leads nowhere"
                fix = "install that Python again, or make the environment anew"
                return error("no-python", message, fix)
    message = "no Python interpreter was found, so what it would supply is taken for granted"
    fix = "make the environment anew" if subject.prefix else "name one with --python"
    return warning("no-python", message, fix)
