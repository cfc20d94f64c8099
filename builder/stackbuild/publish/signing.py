"""Signs images with cosign, either with a key and no transparency log, or keyless."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stackbuild.findings import BadInput, Unavailable, error
from stackbuild.registry.credentials import server_name
from stackbuild.registry.repository import Repository
from stackbuild.runtime.interface import last_lines


@dataclass(frozen=True)
class Signing:
    """How to sign an image with cosign."""

    # Anything that cosign's `--key` accepts, such as a path or a KMS URI. None signs keyless.
    key: str | None = None
    # The key's password. By default, the environment variable `COSIGN_PASSWORD`.
    password: str | None = field(default=None, repr=False)


class Cosign:
    """Runs the cosign program."""

    def __init__(self, signing: Signing) -> None:
        """Check cosign and the key now, so that a problem shows before gigabytes are uploaded."""
        if not shutil.which("cosign"):
            message, fix = "signing needs cosign, which is not installed", "install cosign 2 or 3"
            raise Unavailable(error("signing-failed", message, fix))
        password = signing.password or os.environ.get("COSIGN_PASSWORD", "")
        self._env = {**os.environ, "COSIGN_PASSWORD": password}
        self._options = ["--yes"]
        if signing.key:
            if (result := self._run("public-key", f"--key={signing.key}")).returncode:
                fix = "check the path, and that COSIGN_PASSWORD contains the key's password"
                detail = last_lines(result.stdout, 1).replace(signing.key, "the key")
                raise BadInput(
                    error("signing-failed", "the key cannot be used", fix, "--key", detail)
                )
            # The public transparency log would reveal a private image's name, and a closed
            # network cannot reach it.
            self._options += [f"--key={signing.key}", "--tlog-upload=false"]
            if b"--use-signing-config" in self._run("sign", "--help").stdout:
                self._options.append("--use-signing-config=false")

    def sign_image(self, repository: Repository, digest: str) -> None:
        """Sign the manifest `digest` and any that it lists, and push the signatures."""
        session, reference = repository.session, repository.reference
        is_plain = session.transport.root.startswith("http:")
        with repository.workspace.cache.scratch() as scratch:
            # Pass the credentials in a private file, since any user can read a command line.
            login, entry = session.login, {}
            if login:
                entry = (
                    {"identitytoken": login.password}
                    if login.is_refresh_token
                    else {"auth": login.basic}
                )
            config = {"auths": {server_name(reference.registry): entry}}
            (scratch / "config.json").write_text(json.dumps(config))
            env = {"DOCKER_CONFIG": str(scratch), "SSL_CERT_FILE": str(session.transport.ca_bundle)}
            options = [*self._options, "--recursive"]
            if is_plain:
                options.append("--allow-http-registry")
            result = self._run("sign", *options, str(reference.pinned(digest)), env=env)
        _check(result.returncode, session.scrubbed(last_lines(result.stdout, 5)))

    def sign_file(self, path: Path, bundle: Path) -> None:
        """Sign the file at `path`, and write the signature to `bundle`."""
        result = self._run("sign-blob", *self._options, f"--bundle={bundle}", str(path.absolute()))
        _check(result.returncode, last_lines(result.stdout, 5))

    def _run(
        self, *words: str, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            ["cosign", *words],
            env={**self._env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )


def _check(status: int, log: str) -> None:
    if status:
        fix = "try again; without --key, cosign needs a CI job's OIDC identity and internet access"
        raise Unavailable(
            error("signing-failed", "cosign failed, so no tag was set", fix, detail=log)
        )
