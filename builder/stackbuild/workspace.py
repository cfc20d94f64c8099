"""What one operation works with: settings, the cache, the network, threads and progress."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

from stackbuild.cache.directory import Cache
from stackbuild.findings import explaining_os_errors
from stackbuild.net import client_config as clients
from stackbuild.net.http import Http
from stackbuild.net.pace import Pacer
from stackbuild.net.sources import Sources
from stackbuild.progress import Advance, Cancellation, Progress, Tasks
from stackbuild.settings import Settings, load_settings

T = TypeVar("T")
R = TypeVar("R")


class Workspace:
    """The resources that one operation shares. Create it with `open_workspace`."""

    def __init__(self, settings: Settings, progress: Progress, *, offline: bool) -> None:
        pip = clients.pip_options()
        self.settings = settings
        self.cache = Cache(settings.cache)
        self.cancellation = Cancellation()
        self.cleanup = ExitStack()
        self.cleanup.callback(self.cache.close)
        self._tasks = Tasks(progress, self.cancellation)
        self.pacer = Pacer(self.cancellation, self._tasks, settings.network_timeout)
        self.http = Http(
            self.cancellation,
            offline=offline,
            ca_bundle=_ca_bundle(pip),
            trusted_hosts=pip.get("trusted-host", "").split(),
            pacer=self.pacer,
        )
        self.sources = Sources(settings, self.http, pip)
        self._pools: list[ThreadPoolExecutor] = []
        self.compressors = ThreadPoolExecutor(settings.jobs)

    def task(self, label: str, total: int | None = None) -> AbstractContextManager[Advance]:
        """Report a task. Each advance is also a point at which cancelled work stops."""
        return self._tasks.task(label, total)

    def pool(self, threads: int) -> ThreadPoolExecutor:
        """Return a new thread pool, which is shut down when the workspace closes."""
        self._pools.append(pool := ThreadPoolExecutor(max(threads, 1)))
        return pool

    def map(self, function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
        """Apply `function` to the items in parallel, and return the results in order."""
        pool = self.pool(threads)
        return results_of([pool.submit(function, item) for item in items])

    def close(self) -> None:
        """Cancel unfinished work, wait for all threads, and release the resources."""
        self.cancellation.cancel()
        with self.cleanup:
            # Queued work still starts, sees the cancellation, and so wakes whatever waits for it.
            for pool in (*reversed(self._pools), self.compressors):
                pool.shutdown()
            self.http.close()


def results_of(futures: list[Future[R]]) -> list[R]:
    """Return the results of all futures in order, but raise as soon as one fails."""
    done, _ = wait(futures, return_when=FIRST_EXCEPTION)
    for future in futures:
        if future in done:
            future.result()
    return [future.result() for future in futures]


@contextmanager
def open_workspace(
    settings: Settings | None = None, progress: Progress | None = None, *, offline: bool = False
) -> Iterator[Workspace]:
    """Yield a workspace, and close it afterwards. An `OSError` becomes `Unavailable`."""
    with explaining_os_errors():
        workspace = Workspace(settings or load_settings(), progress or Progress(), offline=offline)
        try:
            yield workspace
        finally:
            workspace.close()


def _ca_bundle(pip: dict[str, str]) -> str | None:
    variables = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"))
    return next((path for path in (*variables, pip.get("cert")) if path), None)
