"""The stack's keys that say how a container of the image starts, listens and stops."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, field_validator

from stackbuild.stack import values
from stackbuild.stack.validation import Invalid, Model

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
# Docker takes nothing finer than a millisecond.
_DURATION_PART = r"([0-9]{1,6}(?:\.[0-9]{1,3}(?!\s*ms))?)\s*(ms|s|m|h)\s*"
_MAX_HOURS = 240
_SIGNALS = ("TERM", "INT", "QUIT", "HUP", "KILL", "USR1", "USR2", "WINCH", "PWR", "ABRT", "ALRM")
# Linux has these numbers on both of the CPU architectures that images are built for.
_SIGNAL_NUMBERS = {"1": "HUP", "2": "INT", "3": "QUIT", "9": "KILL", "15": "TERM"}
_SYSTEM_DIRECTORIES = (
    "/bin",
    "/etc",
    "/lib",
    "/opt",
    "/sbin",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/local",
    "/usr/local/bin",
)
_KEY_OF_OWN_LABEL = {
    "org.opencontainers.image.title": "name",
    "org.opencontainers.image.description": "description",
    "org.opencontainers.image.base.name": "base",
    "org.opencontainers.image.base.digest": "base",
}


def _in_bash(value: Any) -> Any:
    return ["/bin/bash", "-c", value] if isinstance(value, str) else value


def _words(value: Any) -> Any:
    """Split an entrypoint that is written as one line. Arguments are appended to its words."""
    if not isinstance(value, str):
        return value
    if re.search(r"[$`|&;<>\n]", value):
        fix = "put these commands in a script, copy it with `files`, and name the script here"
        raise Invalid("no shell reads an entrypoint, so this syntax would have no effect", fix)
    try:
        return shlex.split(value.replace("\xa0", " "))
    except ValueError as cause:
        raise Invalid("a quote is not closed", "write a list, such as [python, app.py]") from cause


def _starts_with_a_program(words: tuple[str, ...]) -> tuple[str, ...]:
    if words and not words[0].strip():
        raise Invalid("its first word names no program", "for no entrypoint, write []")
    return words


def _seconds(value: Any) -> Any:
    text = str(value).strip().lower()
    text += "s" if text[-1:].isdigit() else ""
    if not re.fullmatch(f"(?:{_DURATION_PART}){{1,4}}", text):
        raise Invalid(
            f"{values.shown(str(value))} is not a duration", "write one such as 30s or 5m"
        )
    parts = re.findall(_DURATION_PART, text)
    seconds = round(sum(float(number) * _SECONDS_IN[unit] for number, unit in parts), 3)
    if seconds > _MAX_HOURS * _SECONDS_IN["h"]:
        raise Invalid(f"it is longer than {_MAX_HOURS} hours", "write one such as 30s or 5m")
    return seconds


def _port(text: str) -> str:
    match = re.fullmatch(r"(\d{1,5})(?:/(tcp|udp))?", text.strip().lower(), re.ASCII)
    if match and 0 < int(match[1]) < 2**16:
        return f"{int(match[1])}/{match[2] or 'tcp'}"
    fix = "write a number from 1 to 65535, such as 8000 or 53/udp"
    if ":" in text:
        fix = "name only the container's port here, and publish it with `stackbuild run -p`"
    raise Invalid(f"{values.shown(text)} is not a port", fix)


def _label_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w./-]{0,254}", text, re.ASCII):
        fix = "use letters, digits and . _ - /, such as org.example.team"
        raise Invalid(f"{values.shown(text)} is not a label's name", fix)
    if key := _KEY_OF_OWN_LABEL.get(text):
        raise Invalid(f"this label comes from the stack's `{key}`", f"set `{key}` instead")
    if text.startswith("stackbuild."):
        raise Invalid("labels that start with stackbuild. are reserved", "use another prefix")
    return text


def _volume(path: str) -> str:
    if ":" in path or path == "/":
        fix = "name only a directory in the image, and mount one with `stackbuild run -v`"
        raise Invalid(f"{values.shown(path)} cannot be a volume", fix)
    if f"{path.rstrip('/')}/".startswith("/opt/python/") or path.rstrip("/") in _SYSTEM_DIRECTORIES:
        message = (
            f"a volume at {values.shown(path)} would hide the image's own programs or settings"
        )
        raise Invalid(message, "choose a directory for data, such as /data")
    return path.rstrip("/")


def _signal(text: str) -> str:
    name = text.strip().upper().removeprefix("SIG")
    if (name := _SIGNAL_NUMBERS.get(name, name)) not in _SIGNALS:
        fix = f"use one of: {', '.join('SIG' + known for known in _SIGNALS)}"
        raise Invalid(f"{values.shown(text)} is not a signal that stops a program", fix)
    return f"SIG{name}"


_WORDS_OR_LINE = list[values.Text] | str
Command = Annotated[
    tuple[values.Text, ...], BeforeValidator(_in_bash, json_schema_input_type=_WORDS_OR_LINE)
]
Entrypoint = Annotated[
    tuple[values.Text, ...],
    BeforeValidator(_words, json_schema_input_type=_WORDS_OR_LINE),
    AfterValidator(_starts_with_a_program),
]
Seconds = Annotated[
    float, BeforeValidator(_seconds), WithJsonSchema({"type": ["string", "number"]})
]
Port = Annotated[str, AfterValidator(_port), values.UNQUOTED]
LabelName = Annotated[str, AfterValidator(_label_name)]
LabelText = Annotated[values.Line, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Volume = Annotated[values.ImagePath, AfterValidator(_volume)]
Signal = Annotated[str, AfterValidator(_signal), values.UNQUOTED]


class HealthCheck(Model):
    """How to tell that the image's service is ready. The defaults are Docker's."""

    command: Command = Field(
        description="A list, or one bash command. It exits with 0 when the service is ready.",
        examples=["python health.py"],
    )
    interval: Seconds = Field(30, gt=0, description="The time between checks.")
    timeout: Seconds = Field(30, gt=0, description="The time after which one check has failed.")
    start_period: Seconds = Field(0, description="The time to start, in which no failure counts.")
    retries: int = Field(3, ge=1, le=10_000, description="The failures in a row that count.")

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        line = (
            command[-1].strip().lower() if command and [*command] == _in_bash(command[-1]) else None
        )
        if not command or not command[0].strip() or line == "":
            raise Invalid("it is empty", "write a command, or remove `healthcheck`")
        if line in ("true", "yes"):
            fix = "write a command that exits with 0 only when the service is ready"
            raise Invalid(f"`{line}` checks nothing", fix)
        if command[0] in ("CMD", "CMD-SHELL", "NONE"):
            fix = f"leave out {command[0]}, and write a list of words or one bash command"
            raise Invalid(f"{command[0]} is a keyword of Docker, and not a program", fix)
        return command


def healthcheck_keys(value: Any) -> Any:
    """Return the mapping that a short form of `healthcheck` stands for."""
    if isinstance(value, str) and value.lower() in ("false", "no", "none"):
        return None
    return {"command": value} if isinstance(value, str | list) else value
