"""The variables of an image."""

from __future__ import annotations

from collections.abc import Mapping

from stackbuild.accelerators.ascend.config import choose_ascend
from stackbuild.accelerators.ascend.image import cann_env
from stackbuild.accelerators.cuda.image import cuda_env
from stackbuild.facts.tables import Facts
from stackbuild.lockfile.model import PlatformLock
from stackbuild.oci.layer import EPOCH
from stackbuild.packages.prefix import PREFIX
from stackbuild.platforms import Platform
from stackbuild.stack.model import Stack
from stackbuild.stack.profiles import PROFILES

BASE_PATH = f"/{PREFIX}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Set while a stack's commands run, so that what they make repeats. The image does not keep them.
BUILD_ENV = {"SOURCE_DATE_EPOCH": str(EPOCH), "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")


def image_env(stack: Stack, facts: Facts, lock: PlatformLock, platform: Platform) -> dict[str, str]:
    env = {"PATH": BASE_PATH, "LANG": "C.UTF-8"}
    if lock.base:
        env = laid_over(laid_over(env, lock.base.env), {"PATH": f"/{PREFIX}/bin"})
    env |= PROFILES[stack.profile].env
    if stack.ascend and (choice := choose_ascend(stack, facts)):
        cann = cann_env(choice, platform, nnal=stack.ascend.nnal)
        # A base that has CANN knows its own paths best.
        is_in_base = lock.base and lock.base.cann
        env = laid_over(cann, env) if is_in_base else laid_over(env, cann)
    if stack.cuda and lock.cuda:
        env = laid_over(env, cuda_env(lock.cuda.version, mpi=stack.cuda.mpi))
    return laid_over(env, dict(sorted(stack.env.items())))


def laid_over(lower: Mapping[str, str], upper: Mapping[str, str]) -> dict[str, str]:
    """A search path is put in front of the lower one, since losing that would break the image."""
    env = {**lower, **upper}
    for name in _SEARCH_PATHS:
        if name in lower and name in upper:
            entries = f"{upper[name]}:{lower[name]}".split(":")
            env[name] = ":".join(dict.fromkeys(filter(None, entries)))
    return env
