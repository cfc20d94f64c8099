"""Downloads one file, resuming a partial download, and keeps it only if its hash matches."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

import requests

from stackbuild.cache.directory import Cache
from stackbuild.fileio import chunks
from stackbuild.net.http import FetchFailed
from stackbuild.progress import Advance, Cancellation

_READ_BYTES = 1 << 17


class Requester(Protocol):
    """An HTTP client with retries: `Http`, or a registry's `Repository`."""

    def request(
        self,
        url: str,
        consume: Callable[[requests.Response], None],
        *,
        headers: Callable[[], Mapping[str, str]],
    ) -> None: ...


class WrongHash(FetchFailed):
    """The server's file does not have the locked hash."""


@contextmanager
def partial_file(cache: Cache, sha256: str, cancellation: Cancellation) -> Iterator[BinaryIO]:
    """Open and lock the partial download of a blob, waiting while another process holds it."""
    path = cache.directory("partial") / sha256
    while True:
        with path.open("a+b") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_ours = os.path.samestat(os.fstat(stream.fileno()), path.stat())
            except (BlockingIOError, FileNotFoundError):
                is_ours = False
            if is_ours:
                try:
                    yield stream
                finally:
                    if os.fstat(stream.fileno()).st_size == 0:
                        path.unlink(missing_ok=True)
                return
        cancellation.sleep(0.1)


class Transfer:
    """Completes a partial download. It can be tried with one URL after another."""

    def __init__(self, part: BinaryIO, sha256: str, size: int | None, advance: Advance) -> None:
        self._part = part
        self._sha256 = sha256
        self._size = size
        self._advance = advance
        self._digest = hashlib.sha256()
        self._length = 0
        part.seek(0)
        for chunk in chunks(part):
            self._count(chunk)

    @property
    def path(self) -> Path:
        return Path(self._part.name)

    @property
    def is_complete(self) -> bool:
        """Whether the bytes received so far have the expected hash."""
        return self._digest.hexdigest() == self._sha256

    def pull(self, http: Requester, url: str, headers: dict[str, str]) -> None:
        """Download the rest of the file from `url`. Raises `WrongHash` or `FetchFailed`."""

        def resuming() -> dict[str, str]:
            start = {"Range": f"bytes={self._length}-"} if self._length else {}
            return {**headers, **start, "Accept-Encoding": "identity"}

        # Try twice, in case the data was corrupted in transit or in the partial file.
        for _ in range(2):
            http.request(url, self._receive, headers=resuming)
            if self.is_complete:
                return
            reason = f"its sha256 is {self._digest.hexdigest()}"
            if self._size is not None and self._length > self._size:
                reason = f"it is larger than the locked {self._size} bytes"
            self._start_over()
        raise WrongHash(url, reason)

    def _receive(self, response: requests.Response) -> None:
        status = response.status_code
        resumes = response.headers.get("Content-Range", "").startswith(f"bytes {self._length}-")
        if status != 206 or not resumes:
            self._start_over()
            if status in (206, 416):
                raise FetchFailed(response.url, "the download cannot be resumed", transient=True)
        for chunk in response.iter_content(_READ_BYTES):
            self._part.write(chunk)
            self._count(chunk)
            if self._size is not None and self._length > self._size:
                break
        self._part.flush()

    def _count(self, chunk: bytes) -> None:
        self._digest.update(chunk)
        self._length += len(chunk)
        self._advance(len(chunk))

    def _start_over(self) -> None:
        self._part.seek(0)
        self._part.truncate()
        self._advance(-self._length)
        self._digest, self._length = hashlib.sha256(), 0
