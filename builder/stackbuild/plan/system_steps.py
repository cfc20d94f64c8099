"""The steps below Python: the base, and the user."""

from __future__ import annotations

from stackbuild.lockfile.model import DebianLock, PlatformLock
from stackbuild.oci.layer import EPOCH
from stackbuild.plan.steps import BaseStep, PulledStep, ScriptStep, Step
from stackbuild.stack.model import Stack
from stackbuild.templating import render


def base_steps(
    stack: Stack, lock: PlatformLock, compilers: DebianLock | None = None
) -> tuple[Step, ...]:
    """With `compilers`, those of the base that source builds run on."""
    suffix = " with compilers" * bool(compilers)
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
        pulled,
        "compilers" if compilers else "packages",
        render("scripts/add-packages.sh", packages=packages, epoch=EPOCH),
        lock.debian.tools,
        "the log names the package; if it is in packages.apt, try without it",
        installers=packages,
    )
    return (*pulled, added)


def account_steps(
    stack: Stack, lock: PlatformLock, workdir: str, base: tuple[Step, ...]
) -> tuple[Step, ...]:
    if not stack.account and workdir == "/":
        return ()
    script = render("scripts/account.sh", user=stack.account, workdir=workdir, epoch=EPOCH)
    title, fix = "user and working directory", "choose another `user` or `workdir`"
    return (ScriptStep(title, base, "account", script, lock.debian.tools, fix),)
