"""Plans the steps below Python: the base system and the user account."""

from __future__ import annotations

from stackbuild.lockfile.model import DebianLock, PlatformLock
from stackbuild.oci.layer import EPOCH
from stackbuild.plan.steps import BaseStep, PulledStep, ScriptStep, Step
from stackbuild.stack.model import Stack
from stackbuild.stack.profiles import PROFILES
from stackbuild.templating import render


def base_steps(
    stack: Stack, lock: PlatformLock, compilers: DebianLock | None = None
) -> tuple[Step, ...]:
    """Return the steps of the image's base, or with `compilers`, of the base for source builds."""
    suffix = " with compilers" if compilers else ""
    if not lock.base:
        debian = compilers or lock.debian
        stages = sorted({deb.stage for deb in debian.packages} - {0})
        script = render("scripts/configure-debian.sh", stages=stages, epoch=EPOCH)
        return (BaseStep(f"{stack.base}{suffix}", (), debian, script),)
    pulled = tuple(
        PulledStep(f"{layer.name} of {stack.base}", (), layer) for layer in lock.base.layers
    )
    packages = compilers.packages if compilers else lock.base.packages
    if not packages:
        return pulled
    added = ScriptStep(
        f"packages of {lock.base.system}{suffix}",
        below=pulled,
        name="compilers" if compilers else "packages",
        script=render("scripts/add-packages.sh", packages=packages, epoch=EPOCH),
        tools=lock.debian.tools,
        fix="find the failing package in the log; if it is in packages.apt, try without it",
        installers=packages,
    )
    return (*pulled, added)


def account_steps(
    stack: Stack, lock: PlatformLock, workdir: str, base: tuple[Step, ...]
) -> tuple[Step, ...]:
    """Return the step that creates the user, the working directory and the volumes, if any."""
    if not stack.account and workdir == "/" and not stack.volumes:
        return ()
    # sshd ignores the keys in a home that a group can write to.
    has_sshd = any(deb.name == "openssh-server" for deb in lock.installed_debs)
    script = render(
        "scripts/account.sh",
        user=stack.account,
        has_private_home=bool(PROFILES[stack.profile].user) or has_sshd,
        workdir=workdir,
        volumes=stack.volumes,
        epoch=EPOCH,
    )
    step = ScriptStep(
        "user and working directory",
        below=base,
        name="account",
        script=script,
        tools=lock.debian.tools,
        fix="choose another `user`, `workdir` or `volumes`",
    )
    return (step,)
