"""The options and output that `push`, `promote` and `build --push` share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackbuild.cli import options as shared
from stackbuild.cli.display import shown_progress
from stackbuild.cli.reporting import CommandResult, table
from stackbuild.fileio import human_size

if TYPE_CHECKING:
    from stackbuild.publish.gate import Proof
    from stackbuild.publish.publisher import Published

_SHARED = (
    click.option(
        "--evidence",
        multiple=True,
        type=shared.PATH,
        help="A file with test results from another host. May be repeated.",
    ),
    click.option(
        "--untested", is_flag=True, help="Publish without a passing test or audit, and record that."
    ),
    click.option(
        "--swr",
        is_flag=True,
        help="Treat the registry as Huawei SWR, even if it is not named swr.*",
    ),
    click.option(
        "--records",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Write the SBOM, provenance and evidence to this directory.",
    ),
    click.option("--sign", is_flag=True, help="Sign with cosign: keyless, or with --key."),
    click.option("--key", help="Sign with this private key: a file, or a URI that cosign accepts."),
    click.option(
        "-u", "--username", help="The user name for the registry, instead of stored credentials."
    ),
    click.option(
        "--password-stdin", is_flag=True, help="Read the registry password from standard input."
    ),
    click.option("--plain-http", is_flag=True, help="Allow a registry that has no TLS."),
)


def publishing_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `push` and `promote` share to a command."""
    for option in reversed(_SHARED):
        command = option(command)
    return command


def publishing_arguments(
    username: str | None,
    password_stdin: bool,
    plain_http: bool,
    sign: bool,
    key: str | None,
    **others: Any,
) -> dict[str, Any]:
    """Turn the options into arguments for `push_image` or `promote_image`, and read passwords."""
    from stackbuild.publish.signing import Signing
    from stackbuild.registry.credentials import Login
    from stackbuild.registry.session import Access

    is_terminal = sys.stdin is not None and sys.stdin.isatty()
    login, key_password = None, None
    if username and is_terminal:
        login = Login(username, click.prompt("Password", hide_input=True, err=True))
    elif username and password_stdin:
        password = sys.stdin.buffer.read(1 << 20).decode("utf-8-sig", "replace").rstrip("\r\n")
        if not password:
            raise click.UsageError("there is no password on standard input")
        login = Login(username, password)
    elif username or password_stdin:
        raise click.UsageError("--username and --password-stdin must be used together")
    if key and os.path.isfile(key) and is_terminal and "COSIGN_PASSWORD" not in os.environ:
        key_password = click.prompt(
            "Password for the key", "", hide_input=True, err=True, show_default=False
        )
    signing = Signing(key, key_password) if sign or key else None
    access = Access(login, plain_http)
    return {**others, "signing": signing, "access": access, "progress": shown_progress()}


def _proof_text(proof: Proof) -> str:
    audit, imports = (status.replace("-", " ") for status in (proof.audit, proof.imports))
    if proof.imports_skipped:
        imports += f" ({len(proof.imports_skipped)} skipped)"
    tests = f"tests passed on {proof.device}" if proof.device else "no passing test"
    return f"audit {audit}, imports {imports}, {tests}"


def published_result(verb: str, result: Published) -> CommandResult:
    """Format the result of a push or a promotion. `verb` is "pushed" or "promoted"."""
    names = [f"{result.name}:{tag}" for tag in result.tags] or [result.reference]
    rows = [
        ("  digest", result.digest),
        ("  status", f"{result.status}, signed" if result.is_signed else result.status),
    ]
    for one in result.images:
        rows += [(f"  {one.platform}", f"image id {one.image_id}"), ("", _proof_text(one.proved))]
    uploaded = [blob for blob in result.blobs if blob.fate == "uploaded"]
    uploaded_bytes = sum(blob.size for blob in uploaded)
    if result.blobs:
        total = human_size(sum(blob.size for blob in result.blobs))
        counts = f"{len(uploaded)} of {len(result.blobs)} blobs"
        rows.append(("  uploaded", f"{counts}, {human_size(uploaded_bytes)} of {total}"))
    if result.is_attached:
        rows.append(("  records", "attached"))
    rows += [("  wrote", str(path)) for path in result.files]
    lines = [f"{verb} {', '.join(names)}", table(rows)]
    if result.status == "candidate":
        lines += [
            "next: run `stackbuild-smoke --output smoke.json` in the image on its device, and then",
            f"  stackbuild promote {names[0]} --evidence smoke.json",
        ]
    data = {
        "reference": result.reference,
        "digest": result.digest,
        "tag": result.tags[0] if result.tags else None,
        "tags": result.tags,
        "status": result.status,
        "media_type": result.media_type,
        "images": [asdict(one) for one in result.images],
        "blobs": [asdict(blob) for blob in result.blobs],
        "uploaded_bytes": uploaded_bytes,
        "attached": result.is_attached,
        "signed": result.is_signed,
        "files": [str(path) for path in result.files],
    }
    return CommandResult("\n".join(lines), data, result.findings)
