"""Computes the environment variables of an image."""

from __future__ import annotations

from collections.abc import Mapping

from stackbuild.accelerators.interface import ImageParts
from stackbuild.check.compiling import compiler_switches
from stackbuild.check.context import StackContext
from stackbuild.lockfile.model import PlatformLock
from stackbuild.oci.layer import EPOCH
from stackbuild.packages.prefix import PREFIX
from stackbuild.stack.profiles import PROFILES

BASE_PATH = f"/{PREFIX}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Set while a stack's commands run, to make their output reproducible. The image does not keep them.
BUILD_ENV = {"SOURCE_DATE_EPOCH": str(EPOCH), "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")


def image_env(context: StackContext, lock: PlatformLock, parts: ImageParts) -> dict[str, str]:
    """Merge the environment variables of the base, the profile, the accelerator and the stack."""
    stack = context.stack
    env = {"PATH": BASE_PATH, "LANG": "C.UTF-8", **compiler_switches(context, lock)}
    if lock.base:
        env = merge_env(merge_env(env, lock.base.env), {"PATH": f"/{PREFIX}/bin"})
    env |= PROFILES[stack.profile].env
    env = merge_env(parts.env, env) if parts.base_env_wins else merge_env(env, parts.env)
    env = merge_env(env, dict(sorted(stack.env.items())))
    if stack.account:
        # pip installs programs here. It comes last, so that root's commands are not replaced.
        programs = f"{env.get('HOME', stack.account.home)}/.local/bin"
        env = merge_env({"PATH": programs}, env)
    return env


def merge_env(lower: Mapping[str, str], upper: Mapping[str, str]) -> dict[str, str]:
    """Merge two sets of environment variables. Values in `upper` win.

    A search path in `upper` is prepended instead, because losing the lower one would break the
    image.
    """
    env = {**lower, **upper}
    for name in _SEARCH_PATHS:
        if name in lower and name in upper:
            entries = f"{upper[name]}:{lower[name]}".split(":")
            env[name] = ":".join(dict.fromkeys(filter(None, entries)))
    return env
