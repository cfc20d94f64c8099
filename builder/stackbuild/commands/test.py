"""`test` and `run`, of an image that was built."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from stackbuild import resources
from stackbuild.accelerators.access import Hardware
from stackbuild.bundle.reader import opened_stack
from stackbuild.check.checked import check_stack
from stackbuild.findings import explaining_os_errors
from stackbuild.lookup.images import find_image, is_stack
from stackbuild.platforms import host_platform
from stackbuild.progress import Progress
from stackbuild.runtime.interface import Volume
from stackbuild.settings import Settings
from stackbuild.smoke.evidence import keep, report_from_elsewhere
from stackbuild.smoke.here import find_environment
from stackbuild.smoke.in_image import CHIP_LABEL, device_of, require_device, smoke_test
from stackbuild.smoke.junit import with_junit
from stackbuild.smoke.kubernetes import Cluster, JobRun, job_of, resource_of
from stackbuild.smoke.report import SmokeReport, printed_by_run, report_of, smoke_options
from stackbuild.workspace import open_workspace


def smoke_test_image(
    image: str | Path,
    *,
    device: str | None = None,
    cards: Sequence[int] = (),
    attach: str = "auto",
    shm_size: str | None = None,
    volumes: Sequence[Volume] = (),
    timeout: float | None = None,
    checks: Sequence[str] = (),
    junit: Path | None = None,
    platform: str | None = None,
    runtime: str | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> SmokeReport:
    """Run the smoke tests that the image carries, with no network, and keep the evidence."""

    def run() -> SmokeReport:
        hardware = Hardware(device, cards, attach, shm_size)
        with open_workspace(settings, progress) as workspace:
            if is_stack(image):
                # Before anyone is told to build gigabytes that cannot be tested here.
                own = check_stack(opened_stack(workspace, image)).file.stack.device
                require_device(workspace, device or own, cards, runtime)
            found = find_image(workspace, image, platform)
            return smoke_test(
                workspace, found, hardware, runtime, volumes=volumes, timeout=timeout, checks=checks
            )

    return with_junit(junit, run)


def smoke_test_on_cluster(
    image: str | Path,
    cluster: Cluster,
    *,
    device: str | None = None,
    timeout: float | None = None,
    checks: Sequence[str] = (),
    junit: Path | None = None,
    platform: str | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> SmokeReport:
    """The cluster pulls `cluster.reference`, which must be `image`. The evidence is kept."""

    def run() -> SmokeReport:
        with open_workspace(settings, progress) as workspace:
            found = find_image(workspace, image, platform)
            target = Hardware(device).device or device_of(found)
            resource = cluster.resource or resource_of(target, found.labels.get(CHIP_LABEL, ""))
            options = smoke_options(target, timeout, tuple(checks))
            job = job_of(cluster, resource, found.architecture, options)
            printed = JobRun(workspace, cluster, job).run(target)
            if printed.build_id is None:
                # Nothing shows that it was this image that failed.
                return report_of(printed, found.id, f"linux/{found.architecture}", "kubernetes")
            return keep(
                workspace,
                found,
                report_from_elsewhere(found, printed, "kubernetes", cluster.reference),
            )

    return with_junit(junit, run)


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
        interpreter, name = find_environment(python, framework)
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
