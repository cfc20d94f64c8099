"""Finds a registry's credentials where `docker login` and `podman login` store them."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stackbuild.oci.reference import DOCKER_HUB, Reference, canonical_host
from stackbuild.user_directories import config_files, home_files

_HELPER_SECONDS = 120
_TOKEN_USER = "<token>"


@dataclass(frozen=True)
class Login:
    """The credentials for a registry."""

    # The user name, or `<token>` if `password` is an OAuth refresh token.
    username: str
    password: str = field(repr=False)

    @property
    def is_refresh_token(self) -> bool:
        """Whether `password` is an OAuth refresh token, which Docker calls an identity token."""
        return self.username == _TOKEN_USER

    @property
    def basic(self) -> str:
        """The credentials in Base64, as HTTP Basic authentication sends them."""
        pair = f"{self.username}:{self.password}".encode(errors="surrogateescape")
        return base64.b64encode(pair).decode()


def server_name(registry: str) -> str:
    """Return the key for `registry` in Docker's configuration files."""
    return "https://index.docker.io/v1/" if registry == DOCKER_HUB else registry


def find_login(reference: Reference) -> tuple[Login | None, list[str]]:
    """Return the credentials for `reference`, if any, and remarks on where they came from.

    A source that cannot be read gives a remark and no error, since a public image needs no
    credentials.
    """
    remarks = []
    for place, source in _sources():
        try:
            content = source.read_bytes() if isinstance(source, Path) else source
            login = _login_in(json.loads(content), reference)
        except FileNotFoundError:
            continue
        except _HelperFailed as cause:
            remarks.append(f"{place}: {cause}")
        except (OSError, ValueError, TypeError, AttributeError, RecursionError):
            remarks.append(f"{place} cannot be read as a credentials file")
        else:
            if login:
                return login, [*remarks, f"The credentials are from {place}."]
    return None, [*remarks, f"No credentials were found for {reference.registry}."]


def _sources() -> Iterator[tuple[str, Path | str]]:
    env = os.environ
    if text := env.get("DOCKER_AUTH_CONFIG"):
        yield "DOCKER_AUTH_CONFIG", text
    runtime, docker = env.get("XDG_RUNTIME_DIR"), env.get("DOCKER_CONFIG")
    for name in (
        env.get("REGISTRY_AUTH_FILE"),
        *([Path(docker, "config.json")] if docker else home_files(".docker/config.json")),
        f"{runtime}/containers/auth.json"
        if runtime
        else f"/run/containers/{os.getuid()}/auth.json",
        *config_files("containers/auth.json"),
    ):
        if name:
            yield str(name), Path(name)


def _login_in(config: dict[str, Any], reference: Reference) -> Login | None:
    def section(name: str) -> dict[str, Any]:
        return {_normalized_key(key): value for key, value in (config.get(name) or {}).items()}

    helper = section("credHelpers").get(reference.registry) or config.get("credsStore")
    if helper and (login := _ask_helper(helper, server_name(reference.registry))):
        return login
    # Podman also stores credentials for a namespace or a repository.
    auths, parts = section("auths"), reference.name.split("/")
    for entry in filter(None, (auths.get("/".join(parts[:n])) for n in range(len(parts), 0, -1))):
        if token := entry.get("identitytoken"):
            return Login(_TOKEN_USER, str(token))
        if pair := entry.get("auth"):
            username, _, password = base64.b64decode(pair).decode().partition(":")
            return Login(username, password.rstrip("\r\n"))
        if entry.get("username"):
            return Login(str(entry["username"]), str(entry.get("password", "")))
    return None


def _normalized_key(key: str) -> str:
    _, scheme, rest = key.lower().rpartition("://")
    host, _, path = rest.rstrip("/").partition("/")
    return canonical_host(host) + (f"/{path}" if path and not scheme else "")


class _HelperFailed(Exception):
    """A credential helper failed. Its output is never shown, since it may contain the secret."""


def _ask_helper(name: str, server: str) -> Login | None:
    program = f"docker-credential-{name}"
    if not re.fullmatch(r"[\w.-]+", name):
        raise _HelperFailed("a credential helper must be given by its name, not by a path")
    try:
        result = subprocess.run(
            [program, "get"], input=server.encode(), capture_output=True, timeout=_HELPER_SECONDS
        )
        if b"credentials not found" in result.stdout + result.stderr:
            return None
        result.check_returncode()
        answer = json.loads(result.stdout)
        return Login(str(answer["Username"]), str(answer["Secret"])) if answer["Secret"] else None
    except FileNotFoundError as cause:
        raise _HelperFailed(f"its credential helper, {program}, is not installed") from cause
    except (OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError) as cause:
        raise _HelperFailed(f"`{program} get` returned no credentials") from cause
