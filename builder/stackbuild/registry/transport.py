"""Sends single requests to a registry, and handles TLS, redirects and who sees the credentials."""

from __future__ import annotations

import ipaddress
import os
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from http.cookiejar import DefaultCookiePolicy
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import requests

from stackbuild.findings import BadInput, Unavailable, error
from stackbuild.net.http import (
    CONNECT_SECONDS,
    READ_SECONDS,
    cannot_connect,
    new_session,
    reason_of,
)
from stackbuild.net.pace import Pace, Stalled
from stackbuild.oci.reference import DOCKER_HUB
from stackbuild.user_directories import config_files
from stackbuild.workspace import Workspace

_MAX_REDIRECTS = 10
_PING_ATTEMPTS = 3

# A body must be iterable more than once, for a redirect or a renewed token.
Body = bytes | Iterable[bytes] | Mapping[str, str] | None


def origin_of(url: str) -> tuple[str, str | None, int]:
    """Return a URL's scheme, host and port."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def is_loopback(hostname: str | None) -> bool:
    try:
        return hostname == "localhost" or ipaddress.ip_address(hostname or "").is_loopback
    except ValueError:
        return False


class Transport:
    """The HTTP connection to one registry."""

    def __init__(self, workspace: Workspace, registry: str, *, plain_http: bool) -> None:
        if workspace.http.offline:
            message = f"{registry} is needed, but --offline forbids network access"
            fix = "run this without --offline, on a host that can reach the registry"
            raise Unavailable(error("offline", message, fix))
        self.registry = registry
        self._workspace = workspace
        self._host = "registry-1.docker.io" if registry == DOCKER_HUB else registry
        self._allows_plain = (
            plain_http
            or registry in workspace.settings.plain_http
            or is_loopback(urlsplit(f"//{registry}").hostname)
        )
        self._session = workspace.cleanup.enter_context(new_session())
        # Harbor treats a client that returns its cookie as a browser, and requires a CSRF token.
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self.ca_bundle = self._gather_certificates()

    @cached_property
    def root(self) -> str:
        """The registry's base URL, with HTTPS if the registry supports it.

        An untrusted certificate never causes a fallback to plain HTTP.
        """
        secure, plain = f"https://{self._host}", f"http://{self._host}"
        if not self._allows_plain:
            return secure
        with self.watched() as pace:
            for root in (secure, plain) * _PING_ATTEMPTS:
                try:
                    with self._request("GET", f"{root}/v2/", {}, None) as response:
                        # If HTTPS failed only because the connection dropped, the server rejects
                        # or redirects plain HTTP.
                        if root == secure or not 300 <= response.status_code <= 400:
                            return root
                except requests.RequestException as cause:
                    if "CERTIFICATE_VERIFY_FAILED" in str(cause):
                        break
                pace.before_retry(0)
        return secure

    @contextmanager
    def watched(self) -> Iterator[Pace]:
        """Span one exchange with all its retries. Raises `Unavailable` if the registry stalls."""
        try:
            with self._workspace.pacer.watch(self.registry) as pace:
                yield pace
        except Stalled as cause:
            fix = "check the registry and any proxy in between, and try again"
            message = f"{self.registry}: {cause}"
            raise Unavailable(error("registry-unreachable", message, fix)) from cause

    def send(
        self, method: str, url: str, headers: Mapping[str, str], body: Body, authorization: str
    ) -> requests.Response:
        """Send a request, and follow its redirects.

        `authorization` is sent only to the scheme, host and port of `url`.
        """
        first = origin_of(url)
        for _ in range(_MAX_REDIRECTS):
            self._check_is_safe(url)
            is_own = authorization and origin_of(url) == first
            sent = {**headers, "Authorization": authorization} if is_own else headers
            response = self._request(method, url, sent, body)
            if not response.is_redirect:
                return response
            response.close()
            url = self.location(response)
            if isinstance(body, Mapping) and origin_of(url) != first:
                raise self._unsafe("redirects the credentials to another server")
            if response.status_code == 303 and method != "HEAD":
                method, body = "GET", None
        raise self._unsafe("redirects too many times")

    def location(self, response: requests.Response) -> str:
        """Return the absolute URL in a response's Location header."""
        url = urljoin(response.url, response.headers.get("Location", ""))
        parts = urlsplit(url)
        # Behind a proxy that terminates TLS, a registry often gives its own URL with http.
        is_self = parts.netloc == self._host and self.root.startswith("https")
        return parts._replace(scheme="https").geturl() if is_self else url

    def unreachable(self, cause: requests.RequestException) -> Unavailable:
        """Return the error for a failed connection, with a fix that suits the cause."""
        reason, fix = reason_of(cause), "check the address and the network, and try again"
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            reason = "its TLS certificate is not trusted, or is for another host name"
            fix = "set STACKBUILD_REGISTRY_CA to the path of its CA certificate"
        elif isinstance(cause, requests.exceptions.ProxyError):
            fix = "check the proxy, or add the registry to NO_PROXY"
        elif cannot_connect(cause) and not self._allows_plain:
            reason = "it does not support TLS" if "SSL" in str(cause) else reason
            fix += f"; if it supports only plain HTTP, set STACKBUILD_PLAIN_HTTP={self.registry}"
        return Unavailable(error("registry-unreachable", f"{self.registry}: {reason}", fix))

    def _check_is_safe(self, url: str) -> None:
        scheme = urlsplit(url).scheme
        if scheme != "https" and not (scheme == "http" and self._allows_plain):
            raise self._unsafe("points to an address without TLS")

    def _unsafe(self, what: str) -> Unavailable:
        fix = "ask the registry's administrator to correct the URLs that it returns"
        return Unavailable(error("registry-refused", f"{self.registry} {what}", fix))

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: Body
    ) -> requests.Response:
        hostname = urlsplit(url).hostname
        return self._session.request(
            method,
            url,
            headers=headers,
            data=body,
            # Otherwise requests would replace our credentials with those from ~/.netrc.
            auth=lambda request: request,
            proxies={"no_proxy": hostname} if hostname and is_loopback(hostname) else None,
            timeout=(CONNECT_SECONDS, READ_SECONDS),
            verify=str(self.ca_bundle),
            allow_redirects=False,
            stream=True,
        )

    def _gather_certificates(self) -> Path:
        """Write all trusted CA certificates to one file, and return its path.

        It includes the public CAs, since a private registry may keep its blobs in a public cloud.
        """
        workspace, own = self._workspace, self._workspace.settings.registry_ca
        if own and not (own.is_file() and b"BEGIN CERTIFICATE" in own.read_bytes()):
            message = f"{own} does not exist, or contains no certificate"
            fix = "give the path of a certificate file in PEM format"
            raise BadInput(error("unreadable", message, fix, "registry_ca"))
        defaults = [requests.utils.DEFAULT_CA_BUNDLE_PATH, ssl.get_default_verify_paths().cafile]
        paths = [Path(name) for name in (*defaults, workspace.http.ca_bundle, own) if name]
        engines = [Path("/etc/docker"), Path("/etc/containers")]
        for engine in engines + config_files("docker", "containers"):
            directory = engine / "certs.d" / self.registry
            if os.access(directory, os.R_OK):
                paths += sorted(directory.glob("*.crt"))
        readable = (p for p in dict.fromkeys(paths) if os.access(p, os.R_OK) and p.is_file())
        bundle = workspace.cleanup.enter_context(workspace.cache.scratch()) / "ca.pem"
        texts = (path.read_bytes().removeprefix(b"\xef\xbb\xbf") for path in readable)
        bundle.write_bytes(b"\n".join(texts))
        return bundle
