"""Fetches Debian's package indexes, trusting only what Debian's keys have signed."""

from __future__ import annotations

import datetime
import hashlib
import io
import lzma
import re
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path

import pysequoia

from stackbuild.findings import BadInput, Fault, error
from stackbuild.lockfile.locked_file import Source
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import SETTING_OF_SOURCE
from stackbuild.resolve.debian.packages import parse_fields
from stackbuild.resolve.failures import index_unreachable
from stackbuild.workspace import Workspace

# The public keys of Debian 11, 12 and 13, from the package debian-archive-keyring.
KEYRING = Path(__file__).with_name("archive-keyring.gpg")
# The largest package list, Ubuntu's universe, is under a third of this size.
_MAX_LIST_BYTES = 256 << 20


class _Untrusted(FetchFailed):
    """The mirror served something that Debian did not sign."""


@dataclass(frozen=True)
class Index:
    """A suite's package lists as one text, with the date and expiry of its Release file."""

    text: str
    signed_on: datetime.date
    is_expired: bool


@dataclass(frozen=True)
class Suite:
    """One suite of an apt archive, such as bookworm-security."""

    source: Source
    name: str
    # A day on which the snapshot archive held the suite, in case the latest snapshot lacks it.
    day: str | None = None
    components: tuple[str, ...] = ("main",)
    # Keyrings to trust in addition to Debian's.
    keys: tuple[bytes, ...] = ()

    @property
    def distribution(self) -> str:
        """The distribution's name for messages: Debian or Ubuntu."""
        return self.source.partition("-")[0].title()


def _snapshot_days(suite: Suite) -> list[str]:
    # Tomorrow selects the latest snapshot, and so the latest point release.
    tomorrow = (datetime.date.today() + datetime.timedelta(days=1)).isoformat()
    return [tomorrow, suite.day] if suite.day else [tomorrow]


def fetch_index(workspace: Workspace, suite: Suite, arch: str) -> Index:
    """Download and verify a suite's index, from the first server that has it."""
    source, failures = suite.source, list[FetchFailed]()
    with workspace.task(f"read {suite.distribution}'s {suite.name} index for {arch}"):
        days = _snapshot_days(suite)
        for address in workspace.sources.apt_addresses(source, f"dists/{suite.name}", *days):
            try:
                if isinstance(address, FetchFailed):
                    raise address
                return _fetch_from(workspace, address, suite, arch)
            except FetchFailed as failure:
                failures.append(failure)
    reasons = list(dict.fromkeys(map(str, failures)))
    if any(isinstance(failure, _Untrusted) for failure in failures):
        message = f"the index of {suite.name} is not the one that {suite.distribution} signed"
        fix = (
            f"set {SETTING_OF_SOURCE[source]} to another mirror, "
            "or STACKBUILD_DEBIAN_KEYRING to the key that your mirror signs with"
        )
        raise Fault(error("bad-signature", message, fix, detail="\n".join(reasons)))
    raise index_unreachable(source, reasons, workspace.http.offline)


def _fetch_from(workspace: Workspace, directory: str, suite: Suite, arch: str) -> Index:
    url = f"{directory}/InRelease"
    release = parse_fields(_verified(workspace.http.read(url), url, _keys(workspace, suite)))
    if suite.name not in (release.get("Codename"), release.get("Suite")):
        raise _Untrusted(url, f"it is the index of {release.get('Codename')}")
    lists = []
    for name in (f"{component}/binary-{arch}/Packages.xz" for component in suite.components):
        listed = re.search(rf"(\w{{64}}) +\d+ {re.escape(name)}$", release.get("SHA256", ""), re.M)
        if not listed:
            raise FetchFailed(url, f"it does not list {name}")
        lists.append(_packages_file(workspace, directory, name, listed[1]))
    return index_of(url, release, lists)


def index_of(url: str, release: dict[str, str], lists: list[bytes]) -> Index:
    """Build an `Index` from the Release file at `url` and its Packages.xz files, `lists`."""
    try:
        signed_on = _parse_time(release["Date"])
        until = _parse_time(release["Valid-Until"]) if "Valid-Until" in release else None
    except (KeyError, ValueError, OverflowError) as cause:
        raise FetchFailed(url, "its dates are missing or not valid") from cause
    text = "\n\n".join(_unpacked(url, content) for content in lists)
    now = datetime.datetime.now(datetime.timezone.utc)
    return Index(text, signed_on.date(), until is not None and until < now)


def _parse_time(text: str) -> datetime.datetime:
    time = parsedate_to_datetime(text)
    return time if time.tzinfo else time.replace(tzinfo=datetime.timezone.utc)


def _unpacked(url: str, content: bytes) -> str:
    try:
        with lzma.open(io.BytesIO(content)) as stream:
            text = stream.read(_MAX_LIST_BYTES + 1)
    except (lzma.LZMAError, EOFError) as cause:
        raise FetchFailed(url, "its list of packages is damaged") from cause
    if len(text) > _MAX_LIST_BYTES:
        raise FetchFailed(url, "its list of packages is too large")
    return text.decode(errors="replace")


def _packages_file(workspace: Workspace, directory: str, name: str, sha256: str) -> bytes:
    if path := workspace.cache.checked_blob(sha256):
        return path.read_bytes()
    # The by-hash URL stays valid while a mirror is being updated, but not every mirror has it.
    url = f"{directory}/{name.rpartition('/')[0]}/by-hash/SHA256/{sha256}"
    try:
        content = workspace.http.read(url)
    except FetchFailed:
        content = workspace.http.read(url := f"{directory}/{name}")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise _Untrusted(url, "its hash is not the one in the signed InRelease")
    with workspace.cache.scratch() as scratch:
        (scratch / "index").write_bytes(content)
        workspace.cache.add_blob(scratch / "index", sha256)
    return content


def _keys(workspace: Workspace, suite: Suite) -> list[pysequoia.Cert]:
    keys = pysequoia.Cert.split_file(str(KEYRING))
    for keyring in suite.keys:
        with suppress(RuntimeError):
            keys += pysequoia.Cert.split_bytes(keyring)
    if own := workspace.settings.debian_keyring:
        try:
            keys += pysequoia.Cert.split_file(str(own))
        except RuntimeError as cause:
            fix = "name a file of OpenPGP public keys"
            message = f"the keyring {own} cannot be read"
            raise BadInput(error("unreadable", message, fix, "debian_keyring")) from cause
    return keys


def _verified(signed: bytes, url: str, keys: list[pysequoia.Cert]) -> str:
    """Verify the signature, and return only the text that it covers."""
    try:
        result = pysequoia.verify(signed, store=lambda key_ids: keys)
    except RuntimeError as cause:
        raise _Untrusted(url, "it has no valid signature from a known key") from cause
    if not result.valid_sigs or result.bytes is None:
        raise _Untrusted(url, "it is not signed")
    return result.bytes.decode(errors="replace")
