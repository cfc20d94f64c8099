"""`test --here`: the smoke tests in a Python environment of this host."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from stackbuild import resources
from stackbuild.compat.facts import load_facts
from stackbuild.findings import BadInput, error, explaining_os_errors
from stackbuild.host.probing import ask
from stackbuild.platforms import host_platform
from stackbuild.progress import Progress
from stackbuild.run.junit import with_junit
from stackbuild.run.smoke_report import SmokeReport, printed_by_run, report_of, smoke_options

_FIND = (
    "import importlib.util as u, sys; del sys.path[0]; print(*filter(u.find_spec, sys.argv[1:]))"
)


def smoke_test_here(
    *,
    python: str | None = None,
    framework: str | None = None,
    device: str | None = None,
    timeout: float | None = None,
    checks: Sequence[str] = (),
    junit: Path | None = None,
    progress: Progress | None = None,
) -> SmokeReport:
    """By default on the device that the framework was built for. It is evidence for no image."""

    @explaining_os_errors()
    def run() -> SmokeReport:
        interpreter, name = _environment(python, framework)
        argv = [interpreter, "-B", str(resources.SMOKE_TESTS / "__main__.py"), "--here"]
        argv += [f"--framework={name}", *smoke_options(device, timeout, tuple(checks))]
        # Launchers such as msrun lie beside the interpreter.
        env = {**os.environ, "PATH": f"{os.path.dirname(interpreter)}:{os.environ.get('PATH', '')}"}
        pipe = subprocess.PIPE
        with (
            (progress or Progress()).task("run the smoke tests", None),
            subprocess.Popen(
                argv, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
            ) as process,
        ):
            try:
                output, log = process.communicate()
            finally:
                # Not kill(): it has its own checks' processes to end.
                process.terminate()
        printed = printed_by_run(output, log, process.returncode, device or "cpu")
        return report_of(printed, "", str(host_platform()), interpreter)

    return with_junit(junit, run)


def _environment(python: str | None, framework: str | None) -> tuple[str, str]:
    """The first with a framework, of the active environment, stackbuild's own, and that on PATH."""
    names = load_facts().framework_names()
    wanted = [names.get(framework.lower(), framework)] if framework else sorted({*names.values()})
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    usual = [*(f"{home}/bin/python" for home in active if home), sys.executable, "python3"]
    python = os.path.join(python, "bin/python") if python and os.path.isdir(python) else python
    tried = [shutil.which(one) or one for one in ([python] if python else usual)]
    for interpreter in dict.fromkeys(map(os.path.abspath, tried)):
        reply = ask(interpreter, "-c", _FIND, *wanted)
        if python and not reply.succeeded:
            message, fix = f"{python} is not a Python that runs", "name one, or a venv's folder"
            raise BadInput(error("usage", message, fix, "--python", reply.text.strip()[-500:]))
        installed = reply.text.split() if reply.succeeded else []
        if len(installed) > 1:
            message = f"{interpreter} has {' and '.join(installed)}"
            raise BadInput(error("usage", message, "choose one with --framework"))
        if installed:
            return interpreter, installed[0]
    message = f"there is no {' or '.join(wanted)} in {', '.join(dict.fromkeys(tried))}"
    raise BadInput(error("usage", message, "activate the environment, or name it with --python"))
