"""Finds out which fallback servers answer, once for each server instead of once for each file."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from urllib.parse import urlsplit

from stackbuild.net.http import FetchFailed, Http, NotFound, Refused

# A server that has not answered after this long is tried after the others.
PATIENCE_SECONDS = 3.0


class _Probe:
    """One request to a server, in the background."""

    def __init__(self, http: Http, url: str) -> None:
        self._failure: Future[FetchFailed | None] = Future()
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        # A daemon, since a DNS lookup or a connect cannot be cancelled, and must not delay exit.
        threading.Thread(target=self._run, args=(http, url), daemon=True).start()

    def _run(self, http: Http, url: str) -> None:
        try:
            # These are answers too: a server need not have a home page.
            with suppress(NotFound, Refused):
                http.request(url, lambda response: None)
        except FetchFailed as failure:
            self._failure.set_result(failure)
        except BaseException as cause:
            self._failure.set_exception(cause)
        else:
            self._failure.set_result(None)

    def ends_in_time(self) -> bool:
        """Wait until the request ends or the patience is used up, and return whether it ended."""
        return bool(wait([self._failure], max(self._deadline - time.monotonic(), 0)).done)

    def failure(self) -> FetchFailed | None:
        """Wait until the request ends, and return why the server is unusable, if it is."""
        return self._failure.result()


class Fallbacks:
    """The servers that one operation falls back on, which a closed network may not reach."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._lock = threading.Lock()
        self._probes: dict[str, _Probe] = {}

    def usable(self, urls: Iterable[str]) -> Iterator[str | FetchFailed]:
        """Yield each URL in order, or why its server is unusable. Slow servers come last.

        A server is first contacted when the iteration reaches it.
        """
        slow = []
        for url in urls:
            if url.startswith("file:"):
                yield url
            elif (probe := self._probe_of(url)).ends_in_time():
                yield probe.failure() or url
            else:
                slow.append((url, probe))
        for url, probe in slow:
            yield probe.failure() or url

    def _probe_of(self, url: str) -> _Probe:
        parts = urlsplit(url)
        home = f"{parts.scheme}://{parts.netloc}/"
        with self._lock:
            if home not in self._probes:
                self._probes[home] = _Probe(self._http, home)
            return self._probes[home]
