"""Requests to one repository, with its tokens, and with retries."""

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
    """How to reach a registry, beyond the settings. `login` outranks those that are stored."""

    login: Login | None = None
    plain_http: bool = False


class Refused(Unavailable):
    """The registry answered, with another status than was needed."""

    def __init__(self, http_status: int, finding: Finding, answer: str = "") -> None:
        super().__init__(finding)
        # The error codes and messages in the body of the registry's response.
        self.answer = answer
        self.http_status = http_status

    @property
    def is_transient(self) -> bool:
        return self.http_status in (408, 429, 499) or (
            self.http_status >= 500 and self.http_status != 501
        )


def document_of(response: requests.Response) -> bytes:
    """No more is read than a manifest or a config can be."""
    content = b""
    for chunk in response.iter_content(1 << 20):
        content += chunk
        if len(content) > MAX_DOCUMENT_BYTES:
            raise FetchFailed(response.url, "its answer is larger than 16 MiB")
    return content


class Session:
    def __init__(
        self, workspace: Workspace, reference: Reference, access: Access, *, to_push: bool
    ) -> None:
        self.transport = Transport(workspace, reference.registry, plain_http=access.plain_http)
        self._cancellation = workspace.cancellation
        self._reference = reference
        self._given_login = access.login
        self._scope = f"repository:{reference.repository}:pull" + ",push" * to_push
        self._lock = threading.Lock()
        self._challenge: dict[str, str] = {}
        # For each further scope, a header and the time to renew it.
        self._tokens: dict[str, tuple[str, float]] = {}
        self._secrets: set[str] = set()
        self._quiet_until = 0.0
        self._has_answered = False

    @cached_property
    def _found_login(self) -> tuple[Login | None, list[str]]:
        given = self._given_login
        return (
            (given, ["The login is the one that was given."])
            if given
            else find_login(self._reference)
        )

    @property
    def login(self) -> Login | None:
        return self._found_login[0]

    def url(self, path: str) -> str:
        return f"{self.transport.root}/v2/{self._reference.repository}/{path}"

    def retrying(self, work: Callable[[], T]) -> T:
        """Start `work` again while the line breaks or the registry is busy."""
        attempt = 0
        while True:
            attempt += 1
            try:
                return work()
            except Refused as refusal:
                failure: Unavailable = refusal
                can_help = refusal.is_transient
            except requests.RequestException as cause:
                failure = self.transport.unreachable(cause)
                is_absent = (
                    not self._has_answered and cannot_connect(cause) and "EOF" not in str(cause)
                )
                can_help = not is_absent or attempt < CONNECT_ATTEMPTS
            except (FetchFailed, ValueError) as cause:
                failure = self.malformed(str(cause))
                can_help = isinstance(cause, FetchFailed) and cause.transient
            if not can_help or attempt > len(RETRY_DELAYS):
                raise failure
            self._cancellation.sleep(RETRY_DELAYS[attempt - 1])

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
        """One try, apart from renewing a token. `scope` is asked for beside the repository's."""
        own = origin_of(self.transport.root)
        for tries in range(1, _TOKEN_TRIES + 1):
            self._cancellation.sleep(max(self._quiet_until - time.monotonic(), 0))
            header = self._authorization(scope) if origin_of(url) == own else ""
            response = self.transport.send(method, url, headers or {}, body, header)
            self._has_answered = True
            is_challenge = response.status_code == 401 and origin_of(response.url) == own
            if not is_challenge or tries == _TOKEN_TRIES or not self._learn(response, header):
                break
            response.close()
        return self._checked(response, expected, method)

    def call(self, method: str, url: str, expected: Collection[int], **options: Any) -> Answer:
        """With retries, and with the whole answer read."""

        def once() -> Answer:
            with self.send(method, url, expected, **options) as response:
                return Answer(response, document_of(response))

        return self.retrying(once)

    def malformed(self, reason: str) -> Unavailable:
        message = f"{self._reference.registry} does not answer as a registry does"
        fix = "check the address, and any proxy on the way"
        return Unavailable(error("registry-refused", message, fix, detail=self.scrubbed(reason)))

    def scrubbed(self, text: str) -> str:
        """A server may repeat what it was sent."""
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
            # All threads hold back: a registry's limit is on the client, not on one request.
            self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        with response:
            said = self.scrubbed(_complaint(response))[:500]
        name = self._reference.name
        if status in (401, 403):
            fix = f"run `docker login {self._reference.registry}` or `podman login`"
            fix += ", or pass --username and --password-stdin" * self._scope.endswith("push")
            if self.login:
                fix = "check the password, or log in again: temporary logins expire; "
                fix += "check that the namespace exists, and that this user may use it"
            detail = "\n".join(filter(None, [said, *self._found_login[1]]))
            raise Refused(
                status, error("registry-denied", f"access to {name} is denied", fix, "", detail)
            )
        message = f"{name} answered a {method} with HTTP {status}"
        if wait > _MAX_WAIT_SECONDS:
            fix = f"it asks for a wait of {wait / 60:.0f} minutes; run this again then"
            raise Unavailable(error("registry-refused", message, fix, detail=said))
        is_busy = status == 429 or status >= 500
        fix = "run it again later" if is_busy else "check the name, and the registry's limits"
        raise Refused(status, error("registry-refused", message, fix, detail=said), said)

    def _learn(self, response: requests.Response, sent: str) -> bool:
        """Whether another try can help."""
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
        raise FetchFailed(realm, "it gave no token")


@dataclass(frozen=True)
class Answer:
    response: requests.Response
    content: bytes

    @property
    def status(self) -> int:
        return self.response.status_code


def _complaint(response: requests.Response) -> str:
    try:
        content = document_of(response)
    except (requests.RequestException, FetchFailed):
        return ""
    try:
        errors = json.loads(content)["errors"]
        return "; ".join(f"{item.get('code')}: {item.get('message')}" for item in errors)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return " ".join(re.sub(r"<[^<>]*>", " ", content.decode(errors="replace")).split())
