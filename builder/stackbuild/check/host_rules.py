"""Whether a stack can run on a host: pure functions of the facts that were gathered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stackbuild.accelerators.access import no_device
from stackbuild.accelerators.ascend.config import choose_ascend
from stackbuild.accelerators.ascend.rules import judge_ascend
from stackbuild.accelerators.cuda.rules import judge_cuda
from stackbuild.check.checked import Checked
from stackbuild.check.waivers import with_waivers
from stackbuild.facts.gpus import find_card
from stackbuild.facts.rows import within
from stackbuild.findings import Finding, error, note, warning
from stackbuild.host.engines import Engine
from stackbuild.host.probing import Accelerators
from stackbuild.lockfile.model import read_lock
from stackbuild.platforms import parse_platform
from stackbuild.versions import is_older

# From 2.34 on, glibc starts threads with clone3, which Docker's seccomp profile lacked till then.
_GLIBC_WITH_CLONE3, _DOCKER_WITH_CLONE3 = ">=2.34", "20.10.10"
_ABOUT_THE_HOST = ("driver-", "gpu-", "unknown-gpu", "unknown-pair", "bad-release")


@dataclass(frozen=True)
class Host:
    machine: str
    processor: str
    flags: frozenset[str]
    accelerators: dict[str, Accelerators]
    engines: tuple[Engine, ...]
    # Why the sandbox does not work; None if it does.
    sandbox_problem: str | None
    has_bubblewrap: bool


def judge_host(host: Host) -> Iterator[Finding]:
    for found in host.accelerators.values():
        if found.missing and found.is_expected:
            fix = "install or repair the vendor's driver; after an upgrade of it, reboot"
            yield warning(
                "no-device", f"there seem to be {found.device} cards, but {found.missing}", fix
            )
    for engine in host.engines:
        if engine.problem:
            fix = f"check that `{engine.name} info` works for this user"
            yield note("engine-failed", f"{engine.name} cannot be used", fix, detail=engine.problem)
        elif host.accelerators["cuda"].cards and not (
            engine.has_gpus_option or engine.has_cdi or "nvidia" in engine.runtimes
        ):
            fix = "install the NVIDIA container toolkit; for Podman, also `nvidia-ctk cdi generate`"
            detail = "`stackbuild run` and `test` mount the driver by themselves."
            yield warning("no-toolkit", f"{engine.name} cannot hand out the cards", fix, "", detail)
        if _is_old_docker(engine):
            message = f"Docker {engine.version} cannot run images with glibc 2.34 or later"
            yield warning(
                "old-docker", message, f"use base debian:11, or Docker {_DOCKER_WITH_CLONE3}"
            )
    if host.sandbox_problem is None or not all(engine.problem for engine in host.engines):
        return
    if not host.has_bubblewrap:
        message = "there is no container engine, and the sandbox could not be tried without bwrap"
        yield warning("no-runtime", message, "install bubblewrap, or let `build` download it")
    else:
        message = "there is no sandbox or container engine to run images in"
        fix = "install Docker or Podman, or allow user namespaces"
        yield error("no-runtime", message, fix, detail=host.sandbox_problem)


def judge_stack(checked: Checked, host: Host) -> list[Finding]:
    rules = (_processor, _accelerator, _old_docker)
    findings = (finding for rule in rules for finding in rule(checked, host))
    named = (replace(finding, where=checked.file.stack.name) for finding in findings)
    return list(dict.fromkeys(with_waivers(named, checked.file.stack.waive)))


def _is_old_docker(engine: Engine) -> bool:
    return engine.name == "docker" and is_older(engine.version or "99", _DOCKER_WITH_CLONE3)


def _processor(checked: Checked, host: Host) -> Iterator[Finding]:
    stack = checked.file.stack
    machines = [parse_platform(name).machine for name in stack.platforms]
    if machines and host.machine not in machines:
        message = f"it is for {' and '.join(machines)}, and this host is {host.machine}"
        yield error("wrong-processor", message, "extend it, and add this host's to `platforms`")
    needed = checked.facts.framework(stack.framework.name).x86_flags
    for flag in (
        flag
        for flag in needed
        if host.machine == "x86_64" and host.flags and flag not in host.flags
    ):
        message = f"it needs {flag.upper()}, which this processor lacks"
        yield error(
            "wrong-processor", message, "in a virtual machine, pass the host's processor through"
        )


def _glibc_of(checked: Checked) -> str | None:
    """That of a base image is known once it is locked."""
    if debian := checked.facts.base_of(checked.file.stack):
        return debian.glibc
    path = checked.file.lock_path
    parts = read_lock(path).platforms.values() if path.exists() else ()
    return next((part.base.glibc for part in parts if part.base), None)


def _old_docker(checked: Checked, host: Host) -> Iterator[Finding]:
    glibc = _glibc_of(checked)
    has_podman = any(engine.name == "podman" and not engine.problem for engine in host.engines)
    for engine in (
        filter(_is_old_docker, host.engines) if glibc and within(glibc, _GLIBC_WITH_CLONE3) else ()
    ):
        message = (
            f"Docker {engine.version} cannot run the glibc {glibc} of {checked.file.stack.base}"
        )
        fix = f"set base to debian:11, or use Docker {_DOCKER_WITH_CLONE3} or later"
        fix += ", or Podman" * has_podman
        detail = (
            "No thread can start. `docker run --security-opt seccomp=unconfined` gets round it."
        )
        yield error("old-docker", message, fix, detail=detail)


def _accelerator(checked: Checked, host: Host) -> Iterator[Finding]:
    """The rules of `check`, with this host's cards and driver in the stack."""
    facts, stack = checked.facts, checked.file.stack
    found = host.accelerators.get(stack.device)
    if found is None:
        return
    if found.missing:
        yield replace(no_device(stack.device, found.missing).findings[0], fix="use another host")
    elif stack.cuda:
        # The name is the better guide where it agrees: it tells a data-centre card.
        named = ((card, find_card(facts.cards, card.name)) for card in found.cards)
        gpus = [
            card.capability
            if card.capability and card.capability != (known and known.capability)
            else card.name
            for card, known in named
        ]
        cuda = stack.cuda.model_copy(
            update={"gpus": tuple(dict.fromkeys(gpus)), "driver": found.driver}
        )
        here = stack.model_copy(update={"cuda": cuda})
        findings = judge_cuda(replace(checked.context, stack=here))
        yield from (one for one in findings if one.code.startswith(_ABOUT_THE_HOST))
    elif stack.ascend:
        own = choose_ascend(stack, facts)
        for name in dict.fromkeys(card.name for card in found.cards):
            # npu-smi's plain 910B is of the first generation, as Ascend910B is.
            chip = f"Ascend{name.removeprefix('Ascend')}"
            ascend = stack.ascend.model_copy(update={"chip": chip, "driver": found.driver})
            here = stack.model_copy(update={"ascend": ascend})
            findings = judge_ascend(replace(checked.context, stack=here))
            yield from (one for one in findings if one.code.startswith(_ABOUT_THE_HOST))
            theirs = choose_ascend(here, facts)
            if own and theirs and theirs.chip_fact and theirs.chip != own.chip:
                title = own.chip_fact.title if own.chip_fact else own.chip
                message = f"it is for {title}, and this host has the {name}"
                yield error("chip-mismatch", message, f"use a stack for {theirs.chip_fact.title}")
