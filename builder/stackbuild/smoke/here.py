"""Finds the Python environment on this host that `test --here` runs the smoke tests in."""

from __future__ import annotations

import os
import shutil
import sys

from stackbuild.facts.secondary import is_secondary
from stackbuild.facts.tables import load_facts
from stackbuild.findings import BadInput, error
from stackbuild.host.probing import ask

_FIND_MODULES = (
    "import importlib.util as u, sys; del sys.path[0]; print(*filter(u.find_spec, sys.argv[1:]))"
)


def find_environment(python: str | None, framework: str | None) -> tuple[str, str]:
    """Return the interpreter to test, and the name of its framework.

    Without `python`, use the first that has a framework: the active virtual or conda environment,
    stackbuild's own interpreter, or `python3` on PATH.
    """
    facts = load_facts()
    names = facts.framework_names()
    wanted = [names.get(framework.lower(), framework)] if framework else sorted({*names.values()})
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    defaults = [*(f"{home}/bin/python" for home in active if home), sys.executable, "python3"]
    python = os.path.join(python, "bin/python") if python and os.path.isdir(python) else python
    tried = [shutil.which(one) or one for one in ([python] if python else defaults)]
    for interpreter in dict.fromkeys(map(os.path.abspath, tried)):
        reply = ask(interpreter, "-c", _FIND_MODULES, *wanted)
        if python and not reply.succeeded:
            message = f"{python} is not a Python interpreter that can run"
            fix = "give the path of an interpreter, or of a virtual environment"
            raise BadInput(error("usage", message, fix, "--python", reply.text.strip()[-500:]))
        installed = reply.text.split() if reply.succeeded else []
        installed = [name for name in installed if not is_secondary(name, facts)] or installed
        if len(installed) > 1:
            message = f"{interpreter} has several frameworks: {' and '.join(installed)}"
            raise BadInput(error("usage", message, "choose one with --framework"))
        if installed:
            return interpreter, installed[0]
    message = f"there is no {' or '.join(wanted)} in {', '.join(dict.fromkeys(tried))}"
    raise BadInput(error("usage", message, "activate the environment, or name it with --python"))
