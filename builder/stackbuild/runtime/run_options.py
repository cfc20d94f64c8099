"""The options of `run` that change how a container starts, and the ports that it publishes."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from stackbuild.findings import BadInput, error
from stackbuild.stack.values import CONTROL_CHARACTER, shown

_PORTS = re.compile(
    r"(?:(?:(?P<address>[\d.]+|\[[\da-f:.]+\]):)?(?P<host>\d{1,5}):)?"
    r"(?P<inside>\d{1,5})(?P<protocol>/tcp|/udp)?",
    re.ASCII,
)
_ACCOUNT = r"\w[\w.-]*"


@dataclass(frozen=True)
class RunOptions:
    """What replaces the image's own settings in one run. None keeps a setting."""

    # Each as `published_port` returns it.
    ports: Sequence[str] = ()
    workdir: str | None = None
    user: str | None = None
    # One program, or "" for none. As in Docker, the image's command is then not used.
    entrypoint: str | None = None

    def __post_init__(self) -> None:
        workdir, user = self.workdir, self.user
        if workdir is not None and (workdir[:1] != "/" or CONTROL_CHARACTER.search(workdir)):
            message = f"{shown(workdir)} is not an absolute path in the container"
            raise BadInput(error("usage", message, "write one such as /workspace", "--workdir"))
        if user is not None and not re.fullmatch(f"{_ACCOUNT}(:{_ACCOUNT})?", user, re.ASCII):
            fix = "write a name or a uid, and an optional group, such as 1000:1000"
            raise BadInput(error("usage", f"{shown(user)} is not a user", fix, "--user"))


def published_port(given: str | int) -> str:
    """Return the value of an engine's --publish for `[[ADDRESS:]HOST:]INSIDE[/udp]`.

    A single port is published under its own number. An engine would choose a random one.
    """
    if match := _PORTS.fullmatch(str(given).lower()):
        address, inside = match["address"], int(match["inside"])
        host = int(match["host"] or inside)
        if 0 < host < 2**16 and 0 < inside < 2**16 and (not address or _is_address(address)):
            ports = f"{host}:{inside}{match['protocol'] or ''}"
            return f"{address}:{ports}" if address else ports
    fix = "write one such as 8000, 8080:8000, 127.0.0.1:8080:8000 or 53/udp"
    raise BadInput(
        error("usage", f"{shown(str(given))} is not a port to publish", fix, "--publish")
    )


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return (ipaddress.ip_address(text.strip("[]")).version == 6) == text.startswith("[")
    return False
