"""Lets `repair` test a lock without an image: its wheels are unpacked for this host's Python."""

import json
import shutil
import tempfile
import venv
import zipfile
from pathlib import Path
from subprocess import run

from stackbuild import resources
from stackbuild.findings import error
from stackbuild.plan.import_check import import_orders
from stackbuild.repair.trials import Trials
from stackbuild.smoke.report import CheckFault


def run_import_check(directory, orders):
    """Run the real `imports` check on the packages in `directory`, and return its report."""
    build = {"platform": "here", "framework": "mindspore", "build_id": "id", "device": "cpu"}
    Path(directory, "build.json").write_text(json.dumps(build | {"imports": orders}))
    Path(directory, "stack.lock").write_text(json.dumps({"platforms": {"here": {}}}))
    options = ("--json", f"--records={directory}", "--check=imports")
    # An empty environment hides the packages of the tests' own.
    venv.create(Path(directory, ".venv"), symlinks=True)
    argv = [Path(directory, ".venv/bin/python"), "-B", resources.SMOKE_TESTS, *options]
    done = run(argv, env={"PYTHONPATH": str(directory)}, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def use_unpacked_trials(mirror, monkeypatch):
    files = mirror.server.root / "files"

    def faults_of(trials, checked, lock):
        part = lock.platforms[str(trials.platform)]
        with tempfile.TemporaryDirectory() as directory:
            for wheel in part.wheels:
                with zipfile.ZipFile(files / wheel.filename) as archive:
                    archive.extractall(directory)
            for source in part.sources or ():
                # These sources are pure Python, so unpacking stands for building.
                unpacked = Path(directory, ".sources")
                shutil.unpack_archive(files / source.archive.filename, unpacked)
                shutil.copytree(
                    unpacked / source.archive.filename.removesuffix(".tar.gz"),
                    directory,
                    dirs_exist_ok=True,
                )
            (check,) = run_import_check(directory, import_orders(checked, part, ()))["checks"]
        faults = tuple(
            CheckFault(**fault | {"callers": tuple(fault["callers"])}) for fault in check["faults"]
        )
        return faults, (error("check-failed", check["summary"], "repair it"),) if faults else ()

    monkeypatch.setattr(Trials, "_faults_of", faults_of)
