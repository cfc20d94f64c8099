"""The last layer: the image's own stack, lock and smoke tests, and its package sources."""

from __future__ import annotations

import json
from collections.abc import Mapping

import yaml

from stackbuild import __version__, resources
from stackbuild.accelerators.ascend.config import choose_ascend
from stackbuild.accelerators.cuda.image import cuda_files
from stackbuild.facts.tables import Base, Facts
from stackbuild.lockfile.model import Lock, PlatformLock
from stackbuild.net.sources import security_mirror_beside, snapshot_stamp
from stackbuild.oci.compression import COMPRESSOR
from stackbuild.packages.prefix import Prefix
from stackbuild.platforms import Platform
from stackbuild.settings import DEBIAN_SNAPSHOT
from stackbuild.smoke.in_image import SMOKE_COMMAND
from stackbuild.stack.model import Stack
from stackbuild.stack.profiles import PROFILES
from stackbuild.templating import render

BUILD_RECORD_FORMAT = 1
RECORDS = "etc/stackbuild"
_JUPYTER_KERNELS = "usr/local/share/jupyter/kernels"
_SMOKE_TESTS = "opt/stackbuild/smoke_tests"
# In Python, so that torchrun and the like can start it as they would a training script.
_LAUNCHER = f"""\
#!{{interpreter}} -B
import runpy

runpy.run_path("/{_SMOKE_TESTS}/__main__.py", run_name="__main__")
"""


def metadata_files(
    stack: Stack, facts: Facts, lock: Lock, platform: Platform, env: Mapping[str, str]
) -> dict[str, str]:
    interpreter = Prefix(stack.python_series).interpreter
    files = {
        # Written from the parsed stack, so that a comment changes no image.
        f"{RECORDS}/stack.yaml": yaml.safe_dump(stack.as_data(), sort_keys=False, width=1000),
        f"{RECORDS}/stack.lock": lock.as_bytes().decode(),
        "etc/profile.d/stackbuild.sh": render("scripts/profile.sh", env=env),
        SMOKE_COMMAND[1:]: _LAUNCHER.format(interpreter=interpreter),
    }
    if debian := facts.base_of(stack):
        files["etc/apt/sources.list"] = _apt_sources(stack, debian, lock.platforms[str(platform)])
    if PROFILES[stack.profile].has_jupyter_kernel:
        kernel = {
            "argv": [interpreter, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
            "display_name": stack.name,
            "language": "python",
            # The platform's Jupyter may start with other variables. It would expand a lone $.
            "env": {name: value.replace("$", "$$") for name, value in env.items()},
        }
        files[f"{_JUPYTER_KERNELS}/{stack.name}/kernel.json"] = json.dumps(kernel, indent=2) + "\n"
    if stack.cuda:
        files |= cuda_files()
    if stack.mirrors.pip:
        files["etc/pip.conf"] = render("pip.conf", index=stack.mirrors.pip)
    for path in sorted(resources.SMOKE_TESTS.rglob("*.py")):
        name = path.relative_to(resources.SMOKE_TESTS).as_posix()
        files[f"{_SMOKE_TESTS}/{name}"] = path.read_text("utf-8")
    return files


def build_record(stack: Stack, facts: Facts, platform: Platform, build_id: str) -> dict[str, str]:
    record: dict[str, object] = {
        "format": BUILD_RECORD_FORMAT,
        "build_id": build_id,
        "stackbuild": __version__,
        "compressor": COMPRESSOR,
        "platform": str(platform),
        "framework": stack.framework.name,
        "device": stack.device,
        "tests": stack.tests,
    }
    if (cann := choose_ascend(stack, facts)) and "cann-not-as-pinned" not in stack.waive:
        internal = cann.fact.internal if cann.fact and cann.fact.confirmed else None
        record["cann"] = {"names": cann.names, "internal": internal}
    return {f"{RECORDS}/build.json": json.dumps(record, indent=2) + "\n"}


def _apt_sources(stack: Stack, base: Base, lock: PlatformLock) -> str:
    mirrors = stack.mirrors
    suites = {"debian": (base.codename, mirrors.apt)}
    if stack.security_updates and base.has_security_updates:
        mirror = mirrors.apt_security or security_mirror_beside(mirrors.apt)
        suites["debian-security"] = (f"{base.codename}-security", mirror)
    lines = []
    for archive, (suite, mirror) in suites.items():
        snapshot = f"{DEBIAN_SNAPSHOT}/archive/{archive}/{snapshot_stamp(lock.debian.snapshot)}"
        lines.append(f"deb {mirror or f'[check-valid-until=no] {snapshot}'} {suite} main\n")
    return "".join(lines)
