"""Reads a Dockerfile's FROM, ENV and RUN instructions."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stackbuild.findings import note
from stackbuild.importing.conda import add_conda_specs
from stackbuild.importing.environment import Clue, Environment, Package, not_carried
from stackbuild.importing.shell import ShellReader
from stackbuild.project.metadata import has_project
from stackbuild.project.text import Texts
from stackbuild.secrets import is_secret

# The framework's wheel in an image whose tag starts with its version.
_FRAMEWORK_IMAGES = {"pytorch/pytorch": "torch", "paddlepaddle/paddle": "paddlepaddle"}
# The image has its own values for these, or they only steer the Dockerfile's own commands.
_OWN_VARIABLES = re.compile(
    r"DEBIAN_FRONTEND|PATH|LD_LIBRARY_PATH|CUDA_(HOME|PATH|VERSION)|FORCE_CUDA|TORCH_CUDA_ARCH_LIST"
    r"|(PIP|UV|CONDA|NVIDIA)_\w+|VIRTUAL_ENV|HOME|(?i:\w+_proxy)"
)
_HARMLESS = ("ARG", "LABEL", "MAINTAINER", "SHELL")
_KEY_OF_INSTRUCTION = {
    **{name: name.lower() for name in ("ENTRYPOINT", "HEALTHCHECK", "USER", "WORKDIR")},
    "CMD": "command",
    "EXPOSE": "ports",
    "STOPSIGNAL": "stop_signal",
    "VOLUME": "volumes",
}


def is_dockerfile(text: str) -> bool:
    first = next((name for _, name, _ in _instructions(text[:20_000]) if name != "ARG"), "")
    return first == "FROM" and not re.search(r"(?m)^from [\w.]+ import ", text)


def read_dockerfile(text: str, name: str, directory: Path, texts: Texts) -> Environment:
    """Read a Dockerfile in `directory`. The packages of all its stages are taken."""
    is_root = has_project(directory) or (directory / ".git").exists()
    is_below = directory.resolve().name.lower().startswith("docker") and not is_root
    environment = Environment(name)
    shell = ShellReader(environment, texts, directory / ".." if is_below else directory)
    variables: dict[str, str] = {}
    for number, instruction, written in _instructions(text):
        where, arguments = f"{name}:{number}", _substituted(written, variables)
        if instruction == "FROM":
            _add_base(environment, re.sub(r"^(--\S+\s+)*", "", arguments).split()[0], where)
        elif instruction == "RUN":
            shell.read(_shell_form(re.sub(r"^(--\S+\s+)*", "", arguments)), where)
        elif instruction in ("ARG", "ENV"):
            for key, value in _assignments(arguments, instruction):
                variables[key] = value
                if instruction == "ENV":
                    _add_variable(environment, key, value, where)
        elif instruction not in _HARMLESS:
            fix = f"see the key `{_KEY_OF_INSTRUCTION.get(instruction, 'files')}` of a stack file"
            shell.leave_out(f"`{instruction} {written}`", fix, where)
    add_conda_specs(environment, shell.conda_specs)
    return environment


def _instructions(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each instruction's line number, its name in capitals, and its arguments."""
    first, parts, end = 0, list[str](), None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("#") or not line:
            continue
        first = first if parts else number
        if line == end:
            parts.append("")
            end = None
        elif end:
            # The lines of a here-document are separate commands.
            parts.append(line.removesuffix("\\") if line.endswith("\\") else f"{line} ;")
        elif here := re.search(r"<<-?['\"]?(\w+)['\"]?$", line):
            parts.append(line[: here.start()])
            end = here[1]
        else:
            parts.append(line.removesuffix("\\"))
        if not end and not line.endswith("\\"):
            name, *arguments = " ".join(parts).split(None, 1)
            parts = []
            if arguments:
                yield first, name.upper(), arguments[0]
            elif not re.fullmatch("[A-Z]+", name):
                yield first, "", name


def _substituted(text: str, variables: dict[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[3]) or match[2] or match[0]

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", value, text)[:100_000]


def _shell_form(arguments: str) -> str:
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        words = json.loads(arguments)
        return str(words[2]) if words[1:2] == ["-c"] and words[2:] else shlex.join(words)
    return arguments


def _assignments(arguments: str, instruction: str) -> list[tuple[str, str]]:
    try:
        words = shlex.split(arguments)
    except ValueError:
        words = arguments.split()
    if instruction == "ENV" and words and "=" not in words[0]:
        return [(words[0], " ".join(words[1:]))]
    return [
        (key, value) for key, equals, value in (word.partition("=") for word in words) if equals
    ]


def _add_variable(environment: Environment, key: str, value: str, where: str) -> None:
    if _OWN_VARIABLES.fullmatch(key) or not re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII):
        message = f"{key[:60]} is left out, since the image needs none or has its own"
        environment.findings.append(note("not-carried", message, where=where))
    elif is_secret(key, value):
        fix = "set it when the container starts"
        environment.findings.append(not_carried(key, "it looks like a secret", fix, where))
    elif "$" in value:
        why, fix = "its value has a variable", "write its full value under `env`"
        environment.findings.append(not_carried(key, why, fix, where))
    else:
        environment.env[key] = value


def _add_base(environment: Environment, image: str, where: str) -> None:
    """Record what a base image's name says about Python, the framework and the device."""
    repository, _, tag = image.lower().partition("@")[0].rpartition(":")
    reason, release = (
        f"the base image {repository.rpartition('/')[2]}",
        re.match(r"\d+\.\d+(\.\d+)?", tag),
    )
    version = release[0] if release else ""
    python = re.search(r"py(?:thon)?(3\.\d+)", tag)
    if repository.rpartition("/")[2] == "python":
        python = re.match(r"(3\.\d+)", tag)
    environment.python = python[1] if python else environment.python
    cuda = re.search(r"cuda(\d+\.\d)", image.lower())
    if repository.endswith("/cuda"):
        cuda = re.match(r"(\d+\.\d)", tag)
    if cuda or "nvidia" in repository:
        environment.clues.append(Clue("cuda", cuda[1] if cuda else None, reason))
        environment.wants_nvcc |= "devel" in tag
    if repository.endswith("/cann"):
        environment.clues.append(Clue("ascend", tag.partition("-")[0], reason))
        chip = re.search(r"-(910b?|310p|a3)-", tag)
        environment.chip = chip[1] if chip else None
    wheel = next(
        (one for name, one in _FRAMEWORK_IMAGES.items() if repository.endswith(name)), None
    )
    if "mindspore/mindspore" in repository:
        wheel = "mindspore"
    if wheel or repository.endswith("nvidia/pytorch"):
        name = "paddlepaddle-gpu" if wheel == "paddlepaddle" and cuda else wheel or "torch"
        environment.packages.append(
            Package(name, f"=={version}" if wheel and version else "", where)
        )
    if repository:
        message = "the base image is replaced by Debian, so what else it has installed is left out"
        fix = "add the packages that you use from it, or import the image itself"
        environment.findings.append(note("not-carried", message, fix, where))
