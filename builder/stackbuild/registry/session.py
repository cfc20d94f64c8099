"""Sends requests to one repository, with authentication and retries."""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlencode

import requests

from stackbuild.findings import Finding, Unavailable, error
from stackbuild.net.http import CONNECT_ATTEMPTS, FetchFailed, cannot_connect, retry_after
from stackbuild.net.pace import Pace, current_pace
from stackbuild.oci.reference import Reference
from stackbuild.registry.credentials import Login, find_login
from stackbuild.registry.transport import Body, Transport, origin_of
from stackbuild.workspace import Workspace

RETRY_DELAYS = (0.2, 0.5, 1, 2, 4, 8, 15, 30)
MAX_DOCUMENT_BYTES = 16 << 20
_MAX_WAIT_SECONDS = 300
_TOKEN_TRIES = 4

T = TypeVar("T")


@dataclass(frozen=True)
class Access:
    """How to connect to a registry, in addition to the settings."""

    # Credentials to use instead of those that Docker or Podman has stored.
    login: Login | None = None
    # Whether to allow HTTP without TLS if the registry does not support HTTPS.
    plain_http: bool = False


class Refused(Unavailable):
    """The registry responded with an unexpected HTTP status."""

    def __init__(self, http_status: int, finding: Finding, answer: str = "") -> None:
        super().__init__(finding)
        # The error codes and messages in the body of the registry's response.
        self.answer = answer
        self.http_status = http_status

    @property
    def is_transient(self) -> bool:
        """Whether a retry may succeed."""
        return self.http_status in (408, 429, 499) or (
            self.http_status >= 500 and self.http_status != 501
        )


def document_of(response: requests.Response) -> bytes:
    """Read a response's body, up to the maximum size of a manifest or a config."""
    content = b""
    for chunk in response.iter_content(1 << 20):
        content += chunk
        if len(content) > MAX_DOCUMENT_BYTES:
            raise FetchFailed(response.url, "the response is larger than 16 MiB")
    return content


class Session:
    """The authentication and rate-limit state for one repository. Threads can share it."""

    def __init__(
        self, workspace: Workspace, reference: Reference, access: Access, *, to_push: bool
    ) -> None:
        self.transport = Transport(workspace, reference.registry, plain_http=access.plain_http)
        self._reference = reference
        self._given_login = access.login
        actions = "pull,push" if to_push else "pull"
        self._scope = f"repository:{reference.repository}:{actions}"
        self._lock = threading.Lock()
        self._challenge: dict[str, str] = {}
        # For each additional scope: the Authorization header, and the time to renew it.
        self._tokens: dict[str, tuple[str, float]] = {}
        self._secrets: set[str] = set()
        self._quiet_until = 0.0
        self._has_answered = False

    @cached_property
    def _found_login(self) -> tuple[Login | None, list[str]]:
        if self._given_login:
            return self._given_login, ["The credentials were given explicitly."]
        return find_login(self._reference)

    @property
    def login(self) -> Login | None:
        return self._found_login[0]

    def url(self, path: str) -> str:
        """Return the URL of `path` in this repository's API."""
        return f"{self.transport.root}/v2/{self._reference.repository}/{path}"

    def retrying(self, work: Callable[[], T]) -> T:
        """Call `work`, and retry it if the connection drops or the registry is busy."""
        with self.transport.watched() as pace:
            return self._retrying(pace, work)

    def _retrying(self, pace: Pace, work: Callable[[], T]) -> T:
        attempt = 0
        while True:
            attempt += 1
            try:
                return work()
            except Refused as refusal:
                failure: Unavailable = refusal
                can_retry = refusal.is_transient
            except requests.RequestException as cause:
                failure = self.transport.unreachable(cause)
                is_unreachable = (
                    not self._has_answered and cannot_connect(cause) and "EOF" not in str(cause)
                )
                can_retry = not is_unreachable or attempt < CONNECT_ATTEMPTS
            except (FetchFailed, ValueError) as cause:
                failure = self.malformed(str(cause))
                can_retry = isinstance(cause, FetchFailed) and cause.transient
            if not can_retry or attempt > len(RETRY_DELAYS):
                raise failure
            pace.before_retry(RETRY_DELAYS[attempt - 1])

    def send(
        self,
        method: str,
        url: str,
        expected: Collection[int],
        *,
        headers: Mapping[str, str] | None = None,
        body: Body = None,
        scope: str = "",
    ) -> requests.Response:
        """Send one request, and repeat it only to authenticate. Raises `Refused` on other statuses.

        `scope` is a token scope to request in addition to the repository's own. Call this only
        inside `retrying`.
        """
        pace = current_pace()
        assert pace
        own = origin_of(self.transport.root)
        for tries in range(1, _TOKEN_TRIES + 1):
            pace.pause(max(self._quiet_until - time.monotonic(), 0))
            header = self._authorization(scope) if origin_of(url) == own else ""
            response = self.transport.send(method, url, headers or {}, body, header)
            self._has_answered = True
            is_challenge = response.status_code == 401 and origin_of(response.url) == own
            if (
                not is_challenge
                or tries == _TOKEN_TRIES
                or not self._store_challenge(response, header)
            ):
                break
            response.close()
        return self._checked(response, expected, method)

    def call(self, method: str, url: str, expected: Collection[int], **options: Any) -> Answer:
        """Send a request with retries, and read the whole response."""

        def once() -> Answer:
            with self.send(method, url, expected, **options) as response:
                return Answer(response, document_of(response))

        return self.retrying(once)

    def malformed(self, reason: str) -> Unavailable:
        """Return the error for a response that does not follow the registry protocol."""
        message = f"{self._reference.registry} sent a response that is not valid for a registry"
        fix = "check the address, and any proxy in between"
        return Unavailable(error("registry-refused", message, fix, detail=self.scrubbed(reason)))

    def scrubbed(self, text: str) -> str:
        """Return `text` with passwords and tokens masked, since a server may echo them."""
        own = (self.login.password, self.login.basic) if self.login else ()
        for secret in sorted(filter(None, {*self._secrets, *own}), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def _checked(
        self, response: requests.Response, expected: Collection[int], method: str
    ) -> requests.Response:
        status = response.status_code
        if status in expected:
            return response
        wait = retry_after(response)
        if wait <= _MAX_WAIT_SECONDS:
            # All threads wait, because a rate limit applies to the client and not to one request.
            self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        with response:
            body = self.scrubbed(_error_text(response))[:500]
        name = self._reference.name
        if status in (401, 403):
            fix = f"run `docker login {self._reference.registry}` or `podman login`"
            if self._scope.endswith("push"):
                fix += ", or pass --username and --password-stdin"
            if self.login:
                fix = "check the password, or log in again: temporary credentials expire; "
                fix += "check that the namespace exists, and that this user can access it"
            detail = "\n".join(filter(None, [body, *self._found_login[1]]))
            raise Refused(
                status, error("registry-denied", f"access to {name} is denied", fix, "", detail)
            )
        message = f"{name} answered a {method} with HTTP {status}"
        if wait > _MAX_WAIT_SECONDS:
            fix = f"try again in {wait / 60:.0f} minutes, as the registry asks"
            raise Unavailable(error("registry-refused", message, fix, detail=body))
        is_busy = status == 429 or status >= 500
        fix = "try again later" if is_busy else "check the name, and the registry's limits"
        raise Refused(status, error("registry-refused", message, fix, detail=body), body)

    def _store_challenge(self, response: requests.Response, sent: str) -> bool:
        """Store the authentication challenge of a 401 response, and return whether to retry."""
        header = response.headers.get("WWW-Authenticate", "")
        is_bearer = re.search(r"\bbearer\s+(.*)", header, re.IGNORECASE)
        pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]+))', is_bearer[1] if is_bearer else "")
        challenge = {key.lower(): quoted or bare for key, quoted, bare in reversed(pairs)}
        with self._lock:
            self._challenge = challenge if "realm" in challenge else {"basic": ""}
            self._tokens = {key: token for key, token in self._tokens.items() if token[0] != sent}
            return "realm" in challenge or (self.login is not None and not sent)

    def _authorization(self, scope: str) -> str:
        with self._lock:
            if "realm" not in self._challenge:
                return f"Basic {self.login.basic}" if self._challenge and self.login else ""
            if scope not in self._tokens or self._tokens[scope][1] < time.monotonic():
                self._tokens[scope] = self._fetch_token([self._scope, *filter(None, [scope])])
            return self._tokens[scope][0]

    def _fetch_token(self, scopes: list[str]) -> tuple[str, float]:
        login, realm, asked = self.login, self._challenge["realm"], time.monotonic()
        service = {key: value for key, value in self._challenge.items() if key == "service"}
        if login and login.is_refresh_token:
            form = {"grant_type": "refresh_token", "refresh_token": login.password, **service}
            form |= {"client_id": "stackbuild", "scope": " ".join(scopes)}
            response = self.transport.send("POST", realm, {}, form, "")
        if not login or not login.is_refresh_token or response.status_code in (404, 405):
            query = urlencode({**service, "scope": scopes}, doseq=True)
            url = realm + ("&" if "?" in realm else "?") + query
            response = self.transport.send(
                "GET", url, {}, None, f"Basic {login.basic}" if login else ""
            )
        with self._checked(response, [200], "request for a token"):
            content = document_of(response)
        with suppress(ValueError, AttributeError, TypeError):
            answer = json.loads(content)
            token = answer.get("token") or answer.get("access_token")
            if re.fullmatch(r"[!-~]+", token):
                self._secrets.add(token)
                return f"Bearer {token}", asked + 0.8 * float(answer.get("expires_in") or 60)
        raise FetchFailed(realm, "the response contains no token")


@dataclass(frozen=True)
class Answer:
    """A response, with its whole body."""

    response: requests.Response
    content: bytes

    @property
    def status(self) -> int:
        return self.response.status_code


def _error_text(response: requests.Response) -> str:
    try:
        content = document_of(response)
    except (requests.RequestException, FetchFailed):
        return ""
    try:
        errors = json.loads(content)["errors"]
        return "; ".join(f"{item.get('code')}: {item.get('message')}" for item in errors)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return " ".join(re.sub(r"<[^<>]*>", " ", content.decode(errors="replace")).split())
